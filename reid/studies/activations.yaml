title: SLTRL's activations (SLTRL paper, Section II-A)
dataset: viper
method: lomo_sltrl
reference: tanh
rows:
  tanh: {settings: {sltrl.activation: tanh}, published: {rank1: 39.62}}
  relu: {settings: {sltrl.activation: relu}}
  # Sigmoid's outputs all lie near one half, so its gradients are tiny at tanh's rate.
  sigmoid: {settings: {sltrl: {activation: sigmoid, learning_rate: [0.005, 0.5], weight_decay: 0}}}
