# The usual settings. null takes the recipe's value, and `reid settings` shows what will run.
# A section's other settings are named after `<<`. To set one, add a line for it to that section.

recipe: quick           # quick (a small transformer, for a CPU), small (a ResNet, for a CPU), paper or strong

seed: 0                 # seed of the network and the learners

dataset:
  name: demo            # demo, viper, market1501, msmt17, cuhk03 or custom
  source: null          # a URL, an archive, a folder or a manifest; for custom, also a list of them
  layout: null          # custom only: how paths give labels, such as {person}/{camera}/*; or one for each source
  <<: {timezone: {}, exclude, labels: {}, guard_seconds: {}, keep_days: {}, sample: {}, splits: {},
       protocol: {}, trials: {}, fraction: {}, score_on: {}}

methods:
  two_branch: true      # train the two-branch network
  lomo: true            # also run the baseline: LOMO descriptors with a metric learner
  learners: [sltrl, xqda, kissme, euclid]  # any of sltrl, xqda, kissme, euclid, itml, lmnn, pcca and lfda
  <<: {fuse, folds: {}}

network:
  backbone: null        # a ResNet such as resnet50, a timm name, or package.module:function; see docs/extending.md
  <<: {height: {}, width: {}, branches: {}, stripes: {}, dim: {}, last_stride: {}, drop_path: {},
       pooling: {}, normalise: {}, mirror: {}}

train:
  epochs: null          # passes over the images; 0 scores the starting weights untouched
  device: auto          # auto, cpu, cuda, cuda:N or mps
  <<: {people_per_batch: {}, images_per_person: {}, sampler: {}, optimizer: {}, learning_rate: {},
       head_rate_factor: {}, layer_decay: {}, bias_rate_factor: {}, beta2: {}, clip_norm: {},
       weight_decay: {}, schedule: {}, warmup: {}, small_share: {}, small_scale: {},
       small_patches: {}, frozen_layers: {}, weights: {}, start_from: {}, refit: {}, trials: {},
       budget_minutes: {}, checkpoint_minutes: {}, precision: {}, compile: {}, processes: {},
       machines: {}}

nightly:
  cron: "0 2 * * *"     # when `reid nightly` retrains
  timezone: "UTC"       # the schedule's time zone, such as Europe/Paris
  <<: {from_champion: {}, budget_minutes: {}, settle_seconds: {}, floor: {}, keep: {}, notify,
       export: {}}

# The remaining sections. docs/settings.md explains every setting.
video:
  <<: {columns: {}, person_class: {}, detector: {}, detect_every: {}, crops_per_track: {},
       min_height: {}}
loss:
  <<: {cross_entropy_weight: {}, label_smoothing: {}, classifier: {}, cosine_scale: {},
       cosine_margin: {}, metric: {}, metric_weight: {}, margin: {}, final_margin: {},
       growing_margin: {}, bn_neck: {}, link_threshold: {}, objective: {}}
augment:
  <<: {flip: {}, shift: {}, erase: {}, jitter: {}}
lomo:
  <<: {retinex: {}, descriptor: {}, components: {}, sample: {}}
sltrl:
  <<: {components: {}, start: {}, regularisation: {}, loss: {}, activation: {}, scale: {},
       margin: {}, optimizer: {}, learning_rate: {}, decay: {}, weight_decay: {}, steps: {},
       probes: {}, negatives: {}}
xqda:
  <<: {components: {}, regularisation: {}}
kissme:
  <<: {components: {}, regularisation: {}}
euclid:
  <<: {components: {}}
itml:
  <<: {components: {}, gamma: {}, sweeps: {}}
lmnn:
  <<: {components: {}, push: {}, learning_rate: {}, steps: {}}
pcca:
  <<: {components: {}, dim: {}, beta: {}, learning_rate: {}, steps: {}}
lfda:
  <<: {components: {}, regularisation: {}}
evaluate:
  <<: {rerank: {}, reverse: {}, targets}
studies:
  <<: {viper: {}, viper_splits: {}, market1501: {}, cuhk03: {}}
custom:                 # free settings, which your own functions receive by name; see docs/extending.md
