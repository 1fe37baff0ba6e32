# The paper's experiments at a scale that a CPU can run, with CIFAR-10 in place of ImageNet-10
# and PACS in place of ImageNet-SCT. docs/experiments.md says where to get the images.
study: paper_cpu

training:
  architecture: {width: 8}

filtering:
  shapes: [square, circular]

synthesis:
  train_per_class: 1000
  test_per_class: 100

grid:
  image_sets:
    cifar10:
      train_images: data/01_raw/cifar10/train
      images: data/01_raw/cifar10/test
    pacs:
      train_images: data/01_raw/pacs/photo_train
      images: data/01_raw/pacs/photo_test
      ood_images: data/01_raw/pacs/renditions
  blocks:
    synthetic:
      datasets: &synthetic [syn_b1, syn_b2, syn_b3, syn_b4]
      architectures: [alexnet, resnet9, resnet18, vgg16]
      settings: &synthetic_settings
        training:
          epochs: 9  # 513 iterations
          batch_size: 64
          dynamics: {iterations: 500, per_class: 50}
        audit: {images_per_class: 50}
    seeds:
      datasets: *synthetic
      architectures: [resnet9]
      seeds: [1, 2]
      settings: *synthetic_settings
    cifar10:
      datasets: [cifar10]
      architectures: [resnet9, vgg16]
      augmentations: [none, crop_flip, autoaugment]
      settings:
        training:
          epochs: 6  # 1,692 iterations on 1,000 images a class
          batch_size: 32
          learning_rate: 0.05
          schedule: cosine
          dynamics: {iterations: 1200, every: 20, per_class: 20, filters: [low_pass, high_pass]}
        audit: {images_per_class: 50}
    pacs:
      datasets: [pacs]
      architectures: [{name: "timm:resnet18.a1_in1k", pretrained: true}]
      augmentations: [crop_flip]
      settings:
        training:
          size: 128
          epochs: 8
          batch_size: 16
          learning_rate: 0.02
          schedule: cosine
          dynamics: {iterations: 0}
        filtering: {shapes: [square], images_per_class: 20}
        audit: {budget: 800}
