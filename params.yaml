# Every setting of the pipeline. null means the recipe's value; docs/settings.md lists those.
# A learner's setting may be a list, from which held-out training people choose.

# The images, and the protocol that scores them.
dataset:
  name: demo                  # demo, viper, market1501, msmt17, cuhk03 or custom
  source: null                # a URL, an archive, a folder or a manifest; for custom, also a list of them
  layout: null                # custom only: how paths give labels, such as {person}/{camera}/*; or one for each source
  exclude: null               # ids of people to leave out, in quotes, such as ["-1", "unknown"]
  splits: null                # viper only: a JSON file of trials; without it they are drawn at random
  protocol: null              # one of the dataset's protocols; see docs/papers.md
  trials: null                # use only the first trials
  fraction: null              # keep this share of the people, for quick studies
  score_on: null              # test, or validation when choosing settings

recipe: quick                 # quick (sized for a CPU), paper or strong

seed: 0                       # seed of the network and the learners

# What to run.
methods:
  two_branch: true            # the network's branch
  lomo: true                  # the baseline's branch
  learners: [sltrl, xqda, kissme, euclid]  # of sltrl, xqda, kissme, euclid, itml, lmnn, pcca and lfda
  fuse: null                  # methods to fuse, such as [two_branch, lomo_xqda]
  folds: null                 # fifths of the training people that take turns to choose among a learner's listed values

# The network's shape, and how it embeds at test time.
network:
  backbone: null              # a ResNet such as resnet50, a timm name, or package.module:function; see docs/backbones.md
  height: null                # input height; for a ResNet, a multiple of 16 × stripes
  width: null                 # input width
  branches: null              # both, global, local, or plain (a ResNet's pooled last layer)
  stripes: null               # stripes of the local branch
  dim: null                   # length of each reduced vector
  last_stride: null           # stride of the last stage: 2, or 1 for finer maps at more cost
  drop_path: null             # chance that training skips a block of a timm network
  pooling: null               # max, average or gem
  normalise: null             # scale each vector to unit length at test time
  mirror: null                # average with the mirrored image at test time

# The network's loss.
loss:
  cross_entropy_weight: null  # weight of cross-entropy, summed over the heads; 0 switches it off
  label_smoothing: null       # share of the target spread over all people
  classifier: null            # linear, or cosine: unit vectors against unit class centres, as in CosFace
  cosine_scale: null          # factor on the cosine classifier's logits; raise it for many thousands of people
  cosine_margin: null         # taken off the cosine with a person's own centre
  metric: null                # adaptive, adaptive_cosine, trihard, soft_trihard, triplet, top_heavy, none or your own
  metric_weight: null         # weight of the metric loss
  margin: null                # margin in the first epoch
  final_margin: null          # margin in the last epoch, if it grows
  growing_margin: null        # grow the margin; by default only for the adaptive loss
  bn_neck: null               # apply the metric loss before the last batch norm

# Augmentation of training batches.
augment:
  flip: null                  # chance of mirroring
  shift: null                 # pad and crop, as a share of the width
  erase: null                 # chance of erasing a rectangle
  jitter: null                # greatest relative change of brightness and contrast

# The optimiser, the schedule and the starting weights.
train:
  epochs: null                # passes over the images; 0 scores the starting weights untouched
  people_per_batch: null      # different people in a batch (P)
  images_per_person: null     # images of each of them in a batch (K)
  optimizer: null             # adam, adamw, or sgd with a momentum of 0.9
  learning_rate: null         # peak learning rate
  head_rate_factor: null      # how many times faster than the backbone the reductions and classifiers learn
  weight_decay: null          # weight decay
  schedule: null              # steps (×0.1 at 70% and 90% of training) or cosine
  warmup: null                # share of training over which the rate rises
  small_share: null           # share of training, at its start, that sees smaller images and so runs faster
  small_scale: null           # size of those images against the input's, rounded to a height that the stripes divide
  frozen_layers: null         # 1 keeps the stem's weights, 2 also layer1's, and so on; batch statistics still adapt
  weights: null               # pretrained (also called imagenet), random, a Hugging Face repository, or a file
  start_from: null            # an earlier model, as a folder or an MLflow URI; its network settings apply
  refit: null                 # also train on validation people; by default only on benchmarks
  trials: null                # how many of the dataset's trials the network runs
  budget_minutes: null        # shorten the schedule to end within this time
  checkpoint_minutes: null    # least time between checkpoints, which are saved at the end of an epoch
  device: null                # auto, cpu, cuda, cuda:N or mps
  precision: null             # auto (a 16-bit type where the hardware has one), float32, bfloat16 or float16
  compile: null               # compile the step, with CUDA graphs on a GPU; pays off in long runs
  processes: null             # processes on each machine that share a batch; on GPUs, one for each
  machines: null              # machines that train and embed together; all but one run `reid join`

# The descriptor, and the PCA that all learners share.
lomo:
  retinex: null               # count colours in the Retinex image
  descriptor: null            # standard, or rich: more colour blocks, averaged with the mirrored image
  components: null            # principal components to keep
  sample: null                # most training images on which the PCA is fitted

# Similarity learning with a top-heavy ranking loss (Wang, Sang, Wang and Gao, 2016).
sltrl:
  components: null            # leading principal components to learn from, and the length of the output
  start: null                 # whitened by the within-person covariance, or the paper's identity
  regularisation: null        # added to that covariance, as a share of its mean eigenvalue
  loss: null                  # top, auc, zero_one or triplet
  activation: null            # tanh, relu or sigmoid
  scale: null                 # the loss's factor on similarities, times the number of negatives; the paper's is 4
  margin: null                # margin of the triplet loss, on squared distances
  optimizer: null             # adam on the mean over probes, or the authors' sgd on their sum
  learning_rate: null         # learning rate of the first step
  decay: null                 # lower the rate to zero over the steps
  weight_decay: null          # weight decay
  steps: null                 # gradient steps; by default, enough for each image to be a probe 12 times
  probes: null                # probes in a step, each with one positive
  negatives: null             # most images, drawn anew in each step, that the probes are ranked against

# Cross-view quadratic discriminant analysis (Liao, Hu, Zhu and Li, CVPR 2015).
xqda:
  components: null            # leading principal components to learn from
  regularisation: null        # added to the diagonal of the within-person covariance

# KISS metric learning (Köstinger, Hirzer, Wohlhart, Roth and Bischof, CVPR 2012).
kissme:
  components: null            # leading principal components to learn from
  regularisation: null        # added to the diagonals, so that few people still give an inverse

# Euclidean distance between principal components: nothing is learnt from the labels.
euclid:
  components: null            # leading principal components to compare

# Information-theoretic metric learning (Davis, Kulis, Jain, Sra and Dhillon, ICML 2007).
itml:
  components: null            # leading principal components to learn from
  gamma: null                 # price of slack; higher fits the constraints more closely
  sweeps: null                # passes over the constraints

# Large-margin nearest neighbour (Weinberger and Saul, 2009).
lmnn:
  components: null            # leading principal components to learn from
  push: null                  # μ: weight of pushing impostors away, against pulling targets in
  learning_rate: null         # Adam's learning rate
  steps: null                 # gradient steps

# Pairwise constrained component analysis (Mignon and Jurie, CVPR 2012).
pcca:
  components: null            # leading principal components to learn from
  dim: null                   # length of the output
  beta: null                  # β: sharpness of the logistic loss
  learning_rate: null         # Adam's learning rate
  steps: null                 # gradient steps

# Local Fisher discriminant analysis (Sugiyama, 2007; for re-ID, Pedagadi et al., CVPR 2013).
lfda:
  components: null            # leading principal components to learn from
  regularisation: null        # added to the within-person scatter, as a share of its mean eigenvalue

# Further scores. They are always shown apart from the plain ones.
evaluate:
  rerank: null                # also score after k-reciprocal re-ranking
  reverse: null               # also score with queries and gallery swapped

# reid nightly.
nightly:
  cron: "0 2 * * *"           # when to run
  timezone: "UTC"             # the schedule's time zone, such as Europe/Paris
  from_champion: null         # start from the champion's weights
  budget_minutes: null        # longest time to train
  settle_seconds: null        # a file that changed this recently is still being written
  floor: null                 # how far from chance to 100 the first champion's mAP must be
  keep: null                  # how many of the latest unpromoted models to keep
  notify: null                # Prefect notification blocks, such as [slack-webhook/team]

# Where `reid study all` finds the papers' datasets, besides the workspace's own.
studies:
  viper: null                 # source of VIPeR
  viper_splits: null          # its file of trials
  market1501: null            # source of Market-1501
  cuhk03: null                # source of CUHK03
