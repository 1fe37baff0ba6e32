"""What every other package builds on: errors, settings, seeds, fingerprints, files, progress."""
