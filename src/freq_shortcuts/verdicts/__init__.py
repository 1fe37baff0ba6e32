"""From masks to verdicts: rates, controls, statistics and thresholds."""
