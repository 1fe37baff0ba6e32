# docs/experiments.md describes the scale of each part.
reproduction:
  data: data/01_raw  # the folder of the images
  parts: [synthetic, cifar10, cifar4, imagenette, pacs]  # and imagenet10, which needs a GPU
  least_accuracy: 0.75  # poorer models are listed, but left out of the claims
