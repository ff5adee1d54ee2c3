"""The parts of the HGCLR recipe: examples, the solved head, the training stages and their checks."""
