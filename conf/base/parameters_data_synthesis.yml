dataset: syn_b1  # the built-in dataset that the study goes on with: syn_b1 to syn_b4, or shapes

synthesis:
  train_per_class: 600  # images
  test_per_class: 100
  seed: 0

planting:
  plants: []  # such as [{class_name: cat, kind: ring, strength: 6}]
  size: null  # images are resized first, since resizing would move a plant's frequencies
  seed: 0
