"""Verdicts against ground truth: models trained on images with planted shortcuts."""
