"""Embeddings on disk, keyed by the encoder's weights and each item's content."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from torch import nn

from contrasort.files.disk import cache_folder

logger = logging.getLogger(__name__)


def content_key(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


class EmbeddingCache:
    """One SQLite file for each encoder. A cache that cannot be used is skipped, with one warning.

    Args:
        encoder: Its weights identify the file.
        settings: Whatever else changes an embedding, such as pooling or resolution.
    """

    def __init__(self, encoder: nn.Module, settings: Mapping[str, Any]) -> None:
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
        for tensor in encoder.state_dict().values():
            digest.update(tensor.detach().float().cpu().contiguous().numpy().reshape(-1).data)
        self.path = cache_folder("embeddings") / f"{digest.hexdigest()[:32]}.sqlite"
        self._usable = True

    def fill(self, keys: Sequence[bytes], vectors: np.ndarray) -> list[int]:
        """Copy each stored vector to its key's place in `vectors`, and return the places still missing."""
        missing = {key: place for place, key in enumerate(keys)}
        if self._usable and self.path.exists():
            try:
                with closing(self._connect()) as database:
                    for start in range(0, len(keys), 500):
                        some = keys[start : start + 500]
                        query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(some))})"
                        for key, vector in database.execute(query, some):
                            vectors[missing.pop(key)] = np.frombuffer(vector, np.float32)
            except (OSError, sqlite3.Error) as error:
                self._give_up(error)
        return list(missing.values())

    def write(self, keys: Sequence[bytes], vectors: np.ndarray) -> None:
        if not self._usable:
            return
        rows = zip(keys, (vector.astype(np.float32).tobytes() for vector in vectors), strict=True)
        try:
            with closing(self._connect()) as database, database:
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self.path, timeout=60)
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        return database

    def _give_up(self, error: Exception) -> None:
        self._usable = False
        logger.warning(
            "Going on without the embedding cache %s (%s). Delete it, or move it with CONTRASORT_CACHE.",
            self.path,
            error,
        )
