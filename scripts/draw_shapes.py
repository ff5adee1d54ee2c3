"""Draws the sample in `examples/shapes/`. Run it again to get the same files."""

import math
import random
from pathlib import Path

from PIL import Image, ImageDraw

SIDE = 64
_SCALE = 4  # Drawn large and reduced, for smooth edges.
# Each shape's colour, its number of corners, and every second corner's distance from the centre.
SHAPES = {
    "circles": ((215, 60, 50), 60, 1.0),
    "squares": ((50, 90, 200), 4, 1.0),
    "stars": ((235, 180, 30), 10, 0.42),
    "triangles": ((40, 150, 80), 3, 1.0),
}


def draw(shape: str, rng: random.Random) -> Image.Image:
    colour, corners, inner = SHAPES[shape]
    side = SIDE * _SCALE
    image = Image.new("RGB", (side, side), tuple(rng.randint(232, 250) for _ in range(3)))
    x, y = (side * rng.uniform(0.44, 0.56) for _ in range(2))
    radius, turn = side * rng.uniform(0.27, 0.37), rng.uniform(-0.25, 0.25)
    points = []
    for corner in range(corners):
        angle = turn + math.pi / 2 + (2 * corner + 1) * math.pi / corners
        reach = radius * (inner if corner % 2 else 1)
        points.append((x + reach * math.cos(angle), y + reach * math.sin(angle)))
    ImageDraw.Draw(image).polygon(points, fill=tuple(value + rng.randint(-20, 20) for value in colour))
    return image.reduce(_SCALE)


def write_shapes(folder: Path, *, per_shape: int = 12, seed: int = 0) -> None:
    rng = random.Random(seed)
    for shape in SHAPES:
        (folder / shape).mkdir(parents=True, exist_ok=True)
        for number in range(per_shape):
            draw(shape, rng).quantize(16).save(folder / shape / f"{number:02}.png", optimize=True)


if __name__ == "__main__":
    write_shapes(Path(__file__).parents[1] / "examples" / "shapes")
