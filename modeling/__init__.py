"""The models and their losses. This package travels with every saved model."""
