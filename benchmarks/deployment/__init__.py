"""The benchmark of the accuracy on shifted images with few labels or none."""
