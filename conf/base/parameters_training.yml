# The paper's optimiser, on a narrow network and for fewer epochs.
training:
  architecture:
    name: resnet9
    width: 16
  epochs: 10
  batch_size: 128
  learning_rate: 0.01
  augmentation: none
  dynamics:
    iterations: 150
