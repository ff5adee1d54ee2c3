"""Work on a finished clustering: edits, updates, a tree, and names from a language model."""
