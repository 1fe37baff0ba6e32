"""Training a classifier with the paper's recipe, and watching how it learns."""
