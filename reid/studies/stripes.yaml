title: Stripes of the local branch (two-branch paper, Table 2)
dataset: market1501
recipe: paper
reference: stripes_6
settings:
  # 384 is the smallest height that every stripe count divides.
  network: {branches: local, height: 384}
rows:
  stripes_1: {settings: {network.stripes: 1}, published: {rank1: 88.5, mAP: 75.4}}
  stripes_2: {settings: {network.stripes: 2}, published: {rank1: 90.3, mAP: 79.7}}
  stripes_4: {settings: {network.stripes: 4}, published: {rank1: 92.7, mAP: 81.8}}
  stripes_6: {settings: {network.stripes: 6}, published: {rank1: 93.2, mAP: 83.4}}
  stripes_8: {settings: {network.stripes: 8}, published: {rank1: 92.4, mAP: 81.6}}
  stripes_12: {settings: {network.stripes: 12}, published: {rank1: 90.8, mAP: 80.5}}
