"""Steering clusters: seeds before a fit; and edits, updates, names and a tree after it."""
