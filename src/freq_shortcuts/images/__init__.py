"""Image sets: read from files, generated, or given planted shortcuts."""
