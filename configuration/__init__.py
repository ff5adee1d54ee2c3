"""One config a method, and the taxonomy. This package travels with every saved model."""
