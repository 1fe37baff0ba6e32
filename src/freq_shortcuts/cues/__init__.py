"""Cues: the type, each kind with its finders, and trying a cue on a model."""
