"""A tiny image encoder and images with evident classes, for tests that run offline."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

COLOURS = {"red": (220, 40, 40), "green": (40, 190, 60), "blue": (40, 60, 220)}
TINY_RESNET = {"resnet_depth": 10, "resnet_width": 4, "small_stem": True, "image_size": 16}


def coloured_images(per_colour=12, *, seed=0, side=24):
    """Noisy images of one colour each, and their colours."""
    rng = np.random.default_rng(seed)
    labels = [name for name in COLOURS for _ in range(per_colour)]
    arrays = [COLOURS[name] + rng.normal(0, 12, 3) + rng.normal(0, 20, (side, side, 3)) for name in labels]
    return [Image.fromarray(array.clip(0, 255).astype(np.uint8)) for array in arrays], labels


def save_image_folder(folder, per_colour=12):
    """Write `coloured_images` in one subfolder a colour, and return the paths."""
    paths = []
    for number, (image, label) in enumerate(zip(*coloured_images(per_colour), strict=True)):
        paths.append(folder / label / f"{number:03}.png")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        image.save(paths[-1])
    return paths


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def png_header(width, height):
    """A PNG that states its size and has no pixels to decode."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"")


def save_image_encoder(folder):
    """Save a random two-layer DINOv2 for 16-pixel images, with its image processor."""
    import torch
    from transformers import BitImageProcessorPil, Dinov2Config, Dinov2Model

    config = Dinov2Config(
        hidden_size=32, num_hidden_layers=2, num_attention_heads=4, mlp_ratio=2, image_size=16, patch_size=8
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = Dinov2Model(config)
    model.save_pretrained(folder)
    BitImageProcessorPil(size={"shortest_edge": 18}, crop_size={"height": 16, "width": 16}).save_pretrained(
        folder
    )
    return str(folder)
