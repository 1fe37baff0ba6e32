"""The measures of Wang et al.: frequency scores, DFMs, their rule, band-stop tests, transfer."""
