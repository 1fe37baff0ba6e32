"""From observations to verdicts. Nothing here knows of torch."""
