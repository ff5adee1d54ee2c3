"""The `transformers` pipeline of all three methods."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from torch.utils.data import Dataset, IterableDataset
from transformers import Pipeline

from .errors import InputError
from .own_vectors import holds_vectors

logger = logging.getLogger(__name__)

_BATCH_SIZE = 512
_DECODING_OPTIONS = ("top_k", "min_confidence", "flag_outliers")


class ContrasortPipeline(Pipeline):
    """Sorts raw texts or images, with the answers of `contrasort predict`.

    A clustering model gives `cluster`, `cluster_name` and `confidence`. A classifier gives `label`
    and `confidence`, and takes `min_confidence`. With `top_k`, both give `alternatives`, and with
    `flag_outliers`, `similarity` and `outlier`.

    Each stage works on a list of items, because the model pads and batches them better than a data loader.
    """

    # The model brings its own preprocessor.
    _load_tokenizer = _load_image_processor = _load_feature_extractor = False
    _load_processor = _load_video_processor = False

    def __init__(self, model: Any, **kwargs: Any) -> None:
        self._takes_images = model.main_input_name == "pixel_values"
        kwargs.setdefault("image_processor" if self._takes_images else "tokenizer", model.preprocessor)
        super().__init__(model, **kwargs)
        for task in getattr(model.config, "custom_pipelines", {}).values():
            task["pt"] = ["AutoModel"]  # `pipeline` has put the class there, which a config cannot print.

    def __call__(
        self, inputs: Any, *, batch_size: int | None = None, num_workers: int | None = None, **options: Any
    ) -> Any:
        """One answer for one item, a list for a list or column, and an iterator for an iterator or data set.

        Args:
            batch_size: How many items the model is handed at a time. It changes no answer.
            num_workers: Not used: images are always decoded ahead, in threads.
        """
        size = next(size for size in (batch_size, self._batch_size, _BATCH_SIZE) if size is not None)
        if size < 1:
            raise InputError(f"batch_size must be at least 1; got {size}.")
        options = self._forward_params | self._sanitize_parameters(**options)[1]
        if hasattr(inputs, "column_names") or hasattr(inputs, "columns"):
            raise InputError("Pass the column that holds the texts or images, and not the whole table.")
        if isinstance(inputs, Dataset) and not isinstance(inputs, IterableDataset):
            return self._answers((inputs[row] for row in range(len(inputs))), size, options)  # type: ignore[arg-type]
        if self._is_one_item(inputs):
            return next(self._answers([inputs], size, options))
        answers = self._answers(inputs.to_pylist() if hasattr(inputs, "to_pylist") else inputs, size, options)
        return answers if isinstance(inputs, Iterator | IterableDataset) else list(answers)

    def _is_one_item(self, inputs: Any) -> bool:
        if self._takes_images and getattr(inputs, "ndim", None) in (2, 3):
            return True
        if getattr(self.model.config, "takes_vectors", False) and hasattr(inputs, "__len__"):
            return isinstance(inputs, str) or holds_vectors([inputs])
        return isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable)

    def _answers(self, items: Iterable[Any], size: int, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
        remaining = iter(items)
        while batch := list(islice(remaining, size)):
            yield from self.postprocess(self._forward(self.preprocess(batch), **options))

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        decoding = {name: options[name] for name in _DECODING_OPTIONS if options.get(name) is not None}
        if "min_confidence" in decoding and self.model.config.model_type != "hgclr":
            raise InputError("min_confidence does not apply to a clustering model. Leave it out.")
        return {}, decoding, {}

    def preprocess(self, items: list[Any]) -> list[Any]:
        if self._takes_images or self.model.config.takes_vectors:
            return items
        texts = [item.get("text", item) if isinstance(item, Mapping) else item for item in items]
        if any(isinstance(text, Mapping | list | tuple) or hasattr(text, "getpixel") for text in texts):
            raise InputError("This model sorts texts. Pass a string, or a list of strings.")
        return texts

    def _forward(self, items: list[Any], **options: Any) -> list[dict[str, Any]]:
        answers = self.model.predict(items, **options)
        for item, answer in zip(items, answers, strict=True):
            if self._takes_images and answer["cluster"] < 0:
                self._say_why_unreadable(item)
        return answers

    def _say_why_unreadable(self, image: Any) -> None:
        try:
            self.model.preprocess(image)
        except ValueError as reason:
            name = os.fspath(image) if isinstance(image, str | os.PathLike) else "an image"
            logger.warning("Cannot use %r, which gets cluster -1: %s.", name[:200], reason)

    def postprocess(self, answers: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return answers

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Save the model, whose folder holds this pipeline too."""
        self.model.save_pretrained(save_directory, **kwargs)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Push the model, whose repository holds this pipeline too."""
        return self.model.push_to_hub(repo_id, **options)
