title: Ingredients for a stronger recipe, each changed alone, on validation people
reference: base
settings:
  dataset.score_on: validation
  network: {last_stride: 2, pooling: max, normalise: false, mirror: true}
  loss: {label_smoothing: 0.1, bn_neck: false}
  augment: {erase: 0.5, jitter: 0}
  train: {schedule: cosine, warmup: 0.15}
rows:
  base: {}
  gem: {settings: {network.pooling: gem}}
  bn_neck: {settings: {loss.bn_neck: true, network.normalise: true}}
  last_stride_1: {settings: {network.last_stride: 1}}
  jitter: {settings: {augment.jitter: 0.15}}
  no_mirror: {settings: {network.mirror: false}}
  no_smoothing: {settings: {loss.label_smoothing: 0}}
  no_warmup_or_cosine: {settings: {train: {schedule: steps, warmup: 0}}}
