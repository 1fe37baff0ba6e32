filtering:
  shapes: [square]
  cutoff: 0.25
