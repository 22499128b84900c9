title: Metric learners on the same LOMO (SLTRL paper, Tables I and II)
dataset: viper
method: lomo_sltrl
reference: lomo_sltrl
# Every learner chooses among four candidates, on the same held-out training people.
settings: {evaluate.reverse: true, methods.folds: 2}
# SLTRL as its authors ran it: from the identity, in full-batch steps.
dataset_settings:
  sltrl: {start: identity, scale: 4, optimizer: sgd, learning_rate: 0.005, decay: false,
          weight_decay: 0.01, steps: 300, probes: 632}
rows:
  lomo_euclid:
    method: lomo_euclid
    settings: {euclid.components: [100, 200, 400, 1000]}
    published: {rank1: 13.13, rank5: 27.69, rank10: 37.97, rank15: 44.78, rank20: 51.11}
  lomo_itml:
    method: lomo_itml
    settings: {itml: {components: [100, 200], gamma: [10, 100]}}
    published: {rank1: 23.10, rank5: 51.74, rank10: 66.61, rank15: 76.11, rank20: 83.54}
  lomo_lmnn:
    method: lomo_lmnn
    settings: {lmnn: {components: [100, 300], push: [0.005, 0.05]}}
    published: {rank1: 27.53, rank5: 57.28, rank10: 71.04, rank15: 78.16, rank20: 82.75}
  lomo_pcca:
    method: lomo_pcca
    settings: {pcca: {components: [100, 300], dim: [40, 100]}}
    published: {rank1: 20.60, rank5: 49.05, rank10: 64.37, rank15: 73.67, rank20: 80.03}
  lomo_kissme:
    method: lomo_kissme
    settings: {kissme.components: [50, 70, 100, 130]}
    published: {rank1: 30.54, rank5: 61.87, rank10: 76.27, rank15: 82.75, rank20: 88.45}
  lomo_lfda:
    method: lomo_lfda
    settings: {lfda: {components: [100, 300], regularisation: [0.03, 0.1]}}
    published: {rank1: 31.90, rank5: 62.25, rank10: 76.58, rank15: 83.04, rank20: 87.37}
  lomo_xqda:
    method: lomo_xqda
    settings: {xqda.regularisation: [0.0003, 0.001, 0.002, 0.004]}
    published: {rank1: 40.00, rank5: 68.12, rank10: 80.51, rank15: 87.37, rank20: 91.08}
  lomo_sltrl:
    settings: {sltrl: {steps: [150, 300], scale: [2, 4]}}
    published: {rank1: 39.62, rank5: 66.49, rank10: 78.26, rank15: 84.59, rank20: 87.88}
