"""Frequencies, masks and filters. Spectra are centred: DC lies at `[H // 2, W // 2]`."""
