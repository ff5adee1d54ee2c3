"""Names for groups, from a language model, an endpoint or an image classifier."""
