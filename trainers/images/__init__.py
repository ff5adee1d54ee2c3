"""What only images need: backbones, embedding, views and fine-tuning."""
