"""Ways of finding the frequencies that a model uses for a class, one to a file."""
