"""HGCLR: its settings, recipe, closed-form head and fine-tuning."""
