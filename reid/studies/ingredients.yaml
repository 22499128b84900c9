title: The ingredients of the quick recipe, each changed alone, on validation people
reference: base
settings:
  recipe: quick
  dataset.score_on: validation
rows:
  base: {}
  linear_classifier: {settings: {loss.classifier: linear}}
  cosine_classifier: {settings: {loss.classifier: cosine}}
  adaptive_trihard: {settings: {loss: {metric: adaptive, metric_weight: 2}}}
  resnet16: {settings: {network.backbone: resnet16}}
  resnet34: {settings: {network.backbone: resnet34}}
  four_stripes: {settings: {network.stripes: 4}}
  full_size_throughout: {settings: {train.small_share: 0}}
  last_stride_1: {settings: {network.last_stride: 1}}
  frozen_layer1: {settings: {train.frozen_layers: 2}}
  no_mirror: {settings: {network.mirror: false}}
