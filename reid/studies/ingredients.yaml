title: The ingredients of the quick recipe, each changed alone, on validation people
reference: base
settings:
  recipe: quick
  dataset.score_on: validation
  train.epochs: 4
rows:
  base: {}
  lower_rate: {settings: {train.learning_rate: 0.00005}}
  higher_rate: {settings: {train.learning_rate: 0.0002}}
  no_class_token: {settings: {network.pooling: average}}
  global_branch_alone: {settings: {network.branches: global}}
  four_stripes: {settings: {network.stripes: 4}}
  one_rate_for_all_blocks: {settings: {train.layer_decay: 1}}
  biases_like_weights: {settings: {train.bias_rate_factor: 0}}
  no_clipping: {settings: {train.clip_norm: 0}}
  random_projection: {settings: {network.dim: 256}}
  more_frozen: {settings: {train.frozen_layers: 2}}
  dropped_patches: {settings: {train: {small_share: 0.9, small_scale: 1, small_patches: 0.5}}}
  larger_start: {settings: {train: {small_share: 0.7, small_scale: 0.75}}}
  smaller_start: {settings: {train: {small_share: 0.7, small_scale: 0.5}}}
