title: The ingredients of the quick recipe, each changed alone, on validation people
reference: base
settings:
  recipe: quick
  dataset.score_on: validation
rows:
  base: {}
  linear_classifier: {settings: {loss.classifier: linear}}
  proxies: {settings: {loss.classifier: proxies}}
  adaptive_trihard: {settings: {loss: {metric: adaptive, metric_weight: 2}}}
  resnet18: {settings: {network.backbone: resnet18}}
  four_stripes: {settings: {network.stripes: 4}}
  full_size_throughout: {settings: {train.small_share: 0}}
  last_stride_1: {settings: {network.last_stride: 1}}
  frozen_layer1: {settings: {train.frozen_layers: 2}}
  no_mirror: {settings: {network.mirror: false}}
