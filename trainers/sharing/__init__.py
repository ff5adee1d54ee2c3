"""The catalogue of benchmark models, and each one's settings."""
