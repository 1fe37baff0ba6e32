"""Whether the classes can be told apart by how their pictures were made. It needs no model."""
