# docs/tutorial.md: a small network, on the images that `freq-shortcuts example` draws.
study: cameras
train_images: data/01_raw/cameras/train
images: data/01_raw/cameras/test

training:
  architecture: {width: 8}
  epochs: 15
  batch_size: 32
  learning_rate: 0.04
  schedule: cosine
  augmentation: crop_flip
  dynamics: {iterations: 0}

audit:
  paper: false
  heat_maps: false
