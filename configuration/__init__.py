"""One config a method, and the taxonomy. What a model imports from here is saved with it."""
