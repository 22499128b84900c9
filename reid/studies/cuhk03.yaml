title: CUHK03 under the classic protocol (two-branch paper, Table 4)
dataset: cuhk03
recipe: paper
dataset_settings: {dataset.protocol: classic-labeled}
rows:
  two_branch: {published: {rank1: 90.6, rank5: 98.7, rank10: 99.4}}
