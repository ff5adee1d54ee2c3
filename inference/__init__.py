"""Opening encoders and models, embedding, and reading a model's answers. Nothing here trains."""
