title: SLTRL's losses (SLTRL paper, Figure 2b)
dataset: viper
method: lomo_sltrl
reference: top
# SLTRL as its authors ran it: from the identity, in full-batch steps.
dataset_settings:
  sltrl: {start: identity, scale: 4, optimizer: sgd, learning_rate: 0.005, decay: false,
          weight_decay: 0.01, steps: 300, probes: 632}
rows:
  top: {settings: {sltrl.loss: top}, published: {rank1: 39.62}}
  auc: {settings: {sltrl.loss: auc}}
  zero_one: {settings: {sltrl.loss: zero_one}}
  triplet: {settings: {sltrl.loss: triplet}}
