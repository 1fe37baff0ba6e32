# The paper's experiments at full scale. docs/experiments.md says where to get the images.
study: paper

training:  # the optimiser's defaults are the paper's
  architecture: {width: 64}

filtering:
  shapes: [square, circular]
  images_per_class: 1000

audit:
  method: exact
  protocol: same

synthesis:
  train_per_class: 3000
  test_per_class: 1000

grid:
  image_sets:
    imagenet10:
      train_images: data/01_raw/imagenet/train
      images: data/01_raw/imagenet/val
      classes: imagenet10
      stylised_images: data/01_raw/stylised_imagenet/train
      ood_images: data/01_raw/imagenet_sct
      ood_class_map: imagenet_sct
  blocks:
    synthetic:
      datasets: [syn_b1, syn_b2, syn_b3, syn_b4]
      architectures: [alexnet, resnet9, resnet18, vgg16]
      settings:
        training:
          epochs: 100
          batch_size: 128
          dynamics: {iterations: 500, every: 5, per_class: 1000}
    architectures:
      datasets: [imagenet10]
      architectures: [resnet18, resnet50, vgg16]
      augmentations: [crop_flip]
      settings: &imagenet10
        training:
          size: 224
          epochs: 200
          batch_size: 16
          dynamics: {iterations: 1200, filters: [low_pass, high_pass]}
    augmentations:
      datasets: [imagenet10]
      architectures: [resnet18]
      augmentations: [autoaugment, augmix, sin]
      settings: *imagenet10
