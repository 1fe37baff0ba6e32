"""The fixed limits that the verdicts and the outcome on deployment images have in common."""

HARMLESS_DROP = 0.1  # of the accuracy
A_COLLAPSE = 0.3  # of a class's recall, which the benchmarks count as a failure
ROUNDING = 1e-9  # rates are ratios of counts, and often lie on a limit but for this
