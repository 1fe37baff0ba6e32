dataset: syn_b1  # the synthetic dataset that the study goes on with

synthesis:
  train_per_class: 600
  test_per_class: 100

planting:
  plants: []  # such as [{class_name: cat, kind: ring, strength: 6}]
