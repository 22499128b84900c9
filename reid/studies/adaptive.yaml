title: Adaptive TriHard against TriHard, in the whole network beside cross-entropy
dataset: market1501
recipe: paper
reference: trihard
settings:
  loss.metric_weight: 2
rows:
  trihard: {settings: {loss.metric: trihard}}
  adaptive: {settings: {loss.metric: adaptive}}
