title: SLTRL's activations (SLTRL paper, Section II-A)
dataset: viper
method: lomo_sltrl
reference: tanh
# SLTRL as its authors ran it: from the identity, in full-batch steps.
dataset_settings:
  sltrl: {start: identity, scale: 4, optimizer: sgd, learning_rate: 0.005, decay: false,
          weight_decay: 0.01, steps: 300, probes: 632}
rows:
  tanh: {settings: {sltrl.activation: tanh}, published: {rank1: 39.62}}
  # At tanh's rate nearly all of relu's units die, and it ranks little better than chance.
  relu: {settings: {sltrl: {activation: relu, learning_rate: [0.0005, 0.001]}}}
  # Sigmoid's outputs all lie near one half, so its gradients are tiny. Adam does not mind their size.
  sigmoid:
    settings:
      sltrl: {activation: sigmoid, optimizer: adam, learning_rate: [0.002, 0.005], weight_decay: 0}
