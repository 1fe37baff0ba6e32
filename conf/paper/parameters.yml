# The paper's experiments at full scale. docs/experiments.md says where to get the images.
study: paper
pipeline: reproduction  # which `kedro run --env paper` then runs

reproduction:
  parts: [synthetic, imagenet10]
  synthetic:
    variants: [alexnet, resnet9, resnet18, vgg16]
    seeds: [0]
    train_per_class: 3000
    test_per_class: 1000
    training:
      architecture: {width: 64}
      epochs: 100
      batch_size: 128
      learning_rate: 0.01
      schedule: plateau
      dynamics: {iterations: 500, every: 5, per_class: 1000}
  imagenet10:
    architectures: [resnet18, resnet50, vgg16]
    augmentations: [autoaugment, augmix, sin]
    epochs: 200
    size: 224
    method: exact
    protocol: same
