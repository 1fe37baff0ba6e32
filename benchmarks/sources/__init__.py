"""Models that were trained on real images from two sources, and their clean twins."""
