title: SLTRL's losses (SLTRL paper, Figure 2b)
dataset: viper
method: lomo_sltrl
reference: top
rows:
  top: {settings: {sltrl.loss: top}, published: {rank1: 39.62}}
  auc: {settings: {sltrl.loss: auc}}
  zero_one: {settings: {sltrl.loss: zero_one}}
  triplet: {settings: {sltrl.loss: triplet}}
