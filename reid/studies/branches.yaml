title: Branches of the network (two-branch paper, Tables 3 and 5)
dataset: market1501
recipe: paper
reference: local
rows:
  global: {settings: {network.branches: global}, published: {rank1: 88.5, mAP: 75.4}}
  local: {settings: {network.branches: local}, published: {rank1: 93.2, mAP: 83.4}}
  both: {settings: {network.branches: both}, published: {rank1: 93.8, mAP: 84.6}}
