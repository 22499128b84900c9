title: Choices that the two-branch paper leaves open, on a small ResNet and validation people
reference: base
settings:
  recipe: paper
  network: {backbone: resnet18, height: 128, width: 64, stripes: 4}
  train.epochs: 20
  dataset.score_on: validation
rows:
  base: {}
  trihard: {settings: {loss.metric: trihard}}
  before_batch_norm: {settings: {loss.bn_neck: true}}
  no_triplet_loss: {settings: {loss.metric: none}}
  faster_heads: {settings: {train.head_rate_factor: 10}}
  no_reduction: {settings: {network.dim: 0}}
  last_stride_1: {settings: {network.last_stride: 1}}
  mirrored: {settings: {network.mirror: true}}
