"""Contrastive Clustering: its settings, recipe, views and fine-tuning."""
