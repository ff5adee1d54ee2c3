"""Writes `regimes.npz`: `python tests/trainers/clustering/write_regimes.py DATA`.

It holds no text: only class numbers, and all-MiniLM-L6-v2's embeddings in 96 dimensions of 8 bits. They
are of samples of SNIPS (Coucke et al. 2018; CC0) and CLINC150 (Larson et al. 2019; CC BY 3.0), whose authors
labelled them.
"""

import sys
from pathlib import Path

import numpy as np

from contrasort import SCCLModel
from contrasort.algorithms.geometry import project, unit
from contrasort.files.tables import read_table
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER, load_text_model
from contrasort.inference.text_embedding import embed_tokens

# A file, its column of classes, and how many rows to take of each class.
REGIMES = {
    "few topics": ("everyday/snips.csv", "label", [300] * 7),
    "many close intents": ("clinc150/test.csv", "intent", [30] * 150),
    "a long tail": (
        "clinc150/train.csv",
        "intent",
        [max(4, round(100 / rank**0.8)) for rank in range(1, 61)],
    ),
}

if __name__ == "__main__":
    model, arrays = load_text_model(SCCLModel, DEFAULT_TEXT_ENCODER), {}
    for name, (file, column, sizes) in REGIMES.items():
        table, generator = read_table(Path(sys.argv[1]) / file), np.random.default_rng(0)
        texts, labels = np.array(table.column("text")), np.array(table.column(column))
        classes = zip(dict.fromkeys(labels), sizes, strict=False)
        rows = np.concatenate(
            [generator.permutation(np.flatnonzero(labels == one))[:size] for one, size in classes]
        )
        vectors = project(unit(embed_tokens(model, model.tokenize(texts[rows].tolist()))), 96)
        arrays[f"{name}: vectors"] = (127 * vectors / np.abs(vectors).max()).round().astype(np.int8)
        arrays[f"{name}: classes"] = np.unique(labels[rows], return_inverse=True)[1].astype(np.uint8)
    np.savez_compressed(Path(__file__).with_name("regimes.npz"), **arrays)
