"""A reader for each way in which labelled images are published. `sources` has their order."""
