mitigation:
  remedy: auto  # erase to retrain, and scatter to fine-tune
  mode: auto  # retrain a model of this study, and fine-tune any other

# `--pipeline mitigation` lays these over the other parameters, unless you name images or a dataset.
mitigation_example:
  study: mitigation_demo
  dataset: shapes
  planting:
    plants: [{class_name: disc, kind: random_phase, strength: 8}]
  training:
    epochs: 8
    batch_size: 64
    learning_rate: 0.05
    schedule: cosine
    dynamics: {iterations: 0}
