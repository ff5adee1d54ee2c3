"""SCCL: its settings, recipe and fine-tuning."""
