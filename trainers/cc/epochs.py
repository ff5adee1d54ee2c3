"""The images of each training epoch, in an order that depends only on the seed and the epoch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import TrainerCallback

from contrasort.configuration.errors import InputError
from contrasort.inference.image_embedding import CHANGED_MEANWHILE
from contrasort.modeling.image_decoding import UnreadableImage, decode_image
from contrasort.modeling.modeling_image import ImageModel, read_ahead
from contrasort.runtime.console import progress_bar
from contrasort.trainers.clustering.pairs import Pairs

# Decoded images are kept only if all of them fit in this. Otherwise each is decoded when it is drawn.
MEMORY_BYTES = 512 * 2**20
_MARGIN = 8 / 7  # As 256 is to 224: some detail to spare for cropping.
_SIDE_SAMPLE = 64


class Squares:
    """Images as (3, side, side) bytes, ready to be batched.

    Small images keep their own size, and are enlarged on the training device.

    Args:
        images: Readable images.
        side: That of the views, if not the model's own.
    """

    def __init__(self, model: ImageModel, images: Sequence[Any], side: int | None = None) -> None:
        self.images = images
        processor = model.preprocessor
        self.crop = bool(getattr(processor, "do_center_crop", False) or getattr(processor, "crop_pct", None))
        self.side = largest = round((side or model.config.image_size) * _MARGIN)
        sample = range(0, len(images), max(1, len(images) // _SIDE_SAMPLE))
        own = max(read_ahead(lambda index: max(self._decode(index).size), sample, window=8))
        self.side = max(8, min(largest, own))
        self.pixels: torch.Tensor | None = None
        if len(images) * 3 * self.side**2 <= MEMORY_BYTES:
            pixels = torch.empty(len(images), 3, self.side, self.side, dtype=torch.uint8)
            with progress_bar("Decoding", total=len(images), unit="image") as bar:
                for index, square in enumerate(read_ahead(self.__getitem__, range(len(images)), window=32)):
                    pixels[index] = square
                    bar.update()
            self.pixels = pixels

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> torch.Tensor:
        if self.pixels is not None:
            return self.pixels[index]
        resize = ImageOps.fit if self.crop else Image.Image.resize
        square = resize(self._decode(index), (self.side, self.side), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(square)).permute(2, 0, 1)

    def _decode(self, index: int) -> Image.Image:
        try:
            return decode_image(self.images[index], draft_side=self.side)
        except UnreadableImage as error:
            raise InputError(CHANGED_MEANWHILE) from error


class Epochs(torch.utils.data.Dataset, TrainerCallback):
    """A data set that is read in order, and shuffles itself when, as a callback, it sees an epoch begin.

    An epoch has whole batches only: first of the `unlabelled` images, then of those to be clustered.

    Args:
        squares: The images to be clustered, then the unlabelled ones.
        unlabelled: How many of them are unlabelled, and serve the instance loss alone.
        batch_size: The images of one step, in all processes together.
        pairs: If given, these take the place of the images to be clustered, each with its partner.
    """

    def __init__(
        self,
        squares: Squares,
        *,
        unlabelled: int,
        batch_size: int,
        seed: int,
        pairs: Pairs | None = None,
    ) -> None:
        self.pairs = pairs
        self.squares = squares
        self.clustered = len(squares) - unlabelled
        self.batch_size = batch_size
        self.seed = seed
        self._shuffle(0)

    def _shuffle(self, epoch: int) -> None:
        rng = np.random.default_rng([self.seed, epoch])
        own = self.clustered if self.pairs is None else len(self.pairs)
        parts = [np.arange(self.clustered, len(self.squares)), np.arange(own)]
        whole = [rng.permutation(part)[: len(part) - len(part) % self.batch_size] for part in parts]
        self.places = np.concatenate(whole)
        self.order = self.places[:, None]
        if self.pairs is not None:
            self.order = np.vstack([whole[0][:, None].repeat(2, axis=1), self.pairs.draw(whole[1].tolist())])

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._shuffle(int(state.epoch or 0))

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, position: int) -> tuple[torch.Tensor, int]:
        """The image or images of one item's views, and its place among the pairs; -1 if it is unlabelled."""
        indices = self.order[position].tolist()
        place = -1 if indices[0] >= self.clustered else int(self.places[position])
        return torch.stack([self.squares[index] for index in indices]), place

    def __getitems__(self, positions: Sequence[int]) -> list[tuple[torch.Tensor, int]]:
        """What a data loader calls for a batch. Images that are not in memory are decoded in threads."""
        if self.squares.pixels is not None:
            return [self[position] for position in positions]
        return list(read_ahead(self.__getitem__, positions, window=len(positions)))


def collate(items: Sequence[tuple[torch.Tensor, int]], pairs: Pairs | None = None) -> dict[str, Any]:
    """A batch for the paper's losses or, given the `pairs`, for the pair loss."""
    images, places = torch.stack([image for image, _ in items]), [place for _, place in items]
    if pairs is None:
        return {"images": images, "instance_only": places[0] < 0}
    if places[0] < 0:
        return {"images": images, "pair_temperature": pairs.temperature}
    return {"images": images, **pairs.loss_inputs(places)}
