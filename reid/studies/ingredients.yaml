title: The ingredients of the quick recipe, each changed alone, on validation people
reference: base
settings:
  recipe: quick
  train.epochs: 14  # As in the recipe, also where a dataset would shorten it.
  dataset.score_on: validation
rows:
  base: {}
  lower_rate: {settings: {train.learning_rate: 0.000035}}
  higher_rate: {settings: {train.learning_rate: 0.00014}}
  no_class_token: {settings: {network.pooling: average}}
  global_branch_alone: {settings: {network.branches: global}}
  one_rate_for_all_blocks: {settings: {train.layer_decay: 1}}
  no_clipping: {settings: {train.clip_norm: 0}}
  random_projection: {settings: {network.dim: 256}}
  dropped_patches: {settings: {train: {small_share: 0.9, small_scale: 1, small_patches: 0.5}}}
  full_size: {settings: {train.small_share: 0}}
  half_the_epochs: {settings: {train.epochs: 7}}
  two_epochs: {settings: {train.epochs: 2}}
  skipped_blocks: {settings: {network.drop_path: 0.1}}
  more_erasing: {settings: {augment.erase: 0.9}}
  larger_batch: {settings: {train.people_per_batch: 16}}
  more_metric_loss: {settings: {loss.metric_weight: 1}}
  cosine_classifier: {settings: {loss.classifier: cosine, train.head_rate_factor: 30}}
  small_recipe: {settings: {recipe: small, train.epochs: 18}}
  tracks: {settings: {dataset.labels: tracks}}
  cameras_alone: {settings: {dataset.labels: none}}
