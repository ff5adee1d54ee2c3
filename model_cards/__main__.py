"""`python -m contrasort.model_cards MODEL_FOLDER` prints the card that this version would write."""

import argparse
import json
import sys
from pathlib import Path

from contrasort.model_cards import render_card

parser = argparse.ArgumentParser(prog="python -m contrasort.model_cards", description="Print a model's card.")
parser.add_argument("folder", type=Path, help="a saved model")
path = parser.parse_args().folder / "config.json"
card = render_card(json.loads(path.read_bytes())) if path.is_file() else None
if card is None:
    parser.error(f"{path.parent} is not a contrasort model")
sys.stdout.buffer.write(card.encode())
