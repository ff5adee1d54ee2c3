"""Work on a fitted model and its results: edits, new topics, trees, shares, findings and teachers."""
