"""Verdicts against ground truth, on models that were trained on images with traces."""
