# `make demo`: one class of shapes was saved as JPEG, and the others were not.
study: jpeg_demo
dataset: shapes

planting:
  plants: [{class_name: disc, kind: jpeg, strength: 10}]

training:
  architecture: {width: 8}
  epochs: 8
  batch_size: 32
  learning_rate: 0.04
  schedule: cosine
  dynamics: {iterations: 0}

audit:
  paper: false
  heat_maps: false
