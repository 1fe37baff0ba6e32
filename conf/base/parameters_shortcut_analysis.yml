audit:
  method: auto
  tops: [0.01, 0.05, 0.1]
  search: contrast
  protocol: held_out
