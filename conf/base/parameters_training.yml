# The paper's optimiser, on a narrow network and for fewer epochs.
training:
  architecture:
    name: resnet9  # alexnet, resnet9, resnet9_dense, resnet18, resnet50, vgg16 or timm:NAME
    width: 16  # channels of the first layer; the published size is 64
    pretrained: false  # fine-tune a timm model's weights
  size: null  # in pixels; by default the images' own
  epochs: 10  # a checkpoint is written after each
  batch_size: 128
  learning_rate: 0.01  # of SGD with Nesterov momentum
  momentum: 0.9
  weight_decay: 0.0001
  schedule: plateau  # or cosine, which suits short runs
  patience: 10  # epochs without a lower validation loss, before the rate is divided by 10
  validation_share: 0.1  # of each class
  augmentation: none  # crop_flip, resized_crop, autoaugment, augmix or sin
  precision: auto  # float32 or mixed; auto is mixed on CUDA
  dynamics:  # each class's rates on a probe set, early in the training
    iterations: 150  # for how long
    every: 10  # iterations
    per_class: 50  # images
    filters: [original]  # any of original, low_pass and high_pass
    cutoff: 0.25  # of those two, as a share of the highest frequency
