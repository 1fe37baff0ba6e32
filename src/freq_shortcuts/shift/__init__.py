"""The accuracy on images with few labels or none, from arrays alone. See docs/deployment.md."""
