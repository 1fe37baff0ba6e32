"""How a model stands up to single frequencies and to shifted images."""
