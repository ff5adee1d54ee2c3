"""Taxonomy files, and finding labels in them."""

from contrasort.files.taxonomies.placing import place_in_taxonomy
from contrasort.files.taxonomies.reading import read_taxonomy

__all__ = ["place_in_taxonomy", "read_taxonomy"]
