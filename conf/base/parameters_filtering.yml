filtering:
  shapes: [square]  # of the band-stop filters: square, circular or both
  cutoff: 0.25  # of the low-pass and the high-pass, as a share of the highest frequency
  images_per_class: 200  # in each filtered test set
