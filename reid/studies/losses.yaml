title: Each loss alone, on a plain ResNet (two-branch paper, Table 1)
dataset: market1501
recipe: paper
reference: trihard
settings:
  network: {branches: plain, pooling: average, normalise: false}
  loss: {cross_entropy_weight: 0, classifier: linear, metric_weight: 1}
rows:
  softmax:
    settings: {loss: {cross_entropy_weight: 1, metric: none}}
    published: {rank1: 65.8, mAP: 41.3}
  triplet: {settings: {loss.metric: triplet}, published: {rank1: 75.9, mAP: 54.8}}
  trihard: {settings: {loss.metric: trihard}, published: {rank1: 83.8, mAP: 68.0}}
  adaptive: {settings: {loss.metric: adaptive}, published: {rank1: 85.2, mAP: 69.7}}
