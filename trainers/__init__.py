"""The shared Trainer, and one training recipe a method."""
