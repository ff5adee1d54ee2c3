"""A language model, or a function, that labels some rows for the model to learn from."""
