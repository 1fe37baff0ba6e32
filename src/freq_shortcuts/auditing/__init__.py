"""The audit: find, observe, judge and explain. `steps` has the order."""
