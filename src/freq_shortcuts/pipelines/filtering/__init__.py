"""A classifier's answers on band-stop, low-pass and high-pass test sets."""
