mitigation:
  remedy: auto  # balance the sources if there are several; else erase, or scatter to fine-tune
  mode: auto  # retrain a model of this study, and fine_tune any other; or refit its last layer
  share: null  # the chance that an image is edited; by default the remedy's own
  classes: null  # which to treat; by default those with a shortcut
  only_these_classes: false  # the model's other outputs may be spoiled
  fine_tuning:  # or any other key of `training` about the optimiser or the augmentation
    epochs: 5
    batch_size: 32
    learning_rate: 0.01
    schedule: cosine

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
