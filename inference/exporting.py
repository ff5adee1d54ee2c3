"""Writes a model as ONNX, and keeps the file only if it agrees with torch on shapes that were not traced."""

import json
import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from contrasort.configuration.errors import InputError, first_line
from contrasort.configuration.methods import METHODS
from contrasort.configuration.taxonomy import write_paths
from contrasort.modeling.modeling_base import ContrasortModel

logger = logging.getLogger(__name__)

TOLERANCE = 1e-3
_TRACED_SHAPE = (2, 9)
# Nearer to certainty than this, the log-odds of a float32 probability are mostly rounding error.
_SUREST_LOG_ODDS = 6.0
_PROBE_TOKENS = 24

Inputs = dict[str, Tensor]


class _Graph(nn.Module):
    """The model with plain tensors in and out."""

    def __init__(self, model: ContrasortModel) -> None:
        super().__init__()
        self.model = model
        method = METHODS[model.config.model_type]
        self.takes_images, self.classifies = method.takes_images, not method.clusters
        self.inputs = ["pixel_values"] if self.takes_images else ["input_ids", "attention_mask"]
        self.outputs = ["logits", "ceiling" if self.classifies else "embeddings"]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        result = self.model(**dict(zip(self.inputs, inputs, strict=True)))
        return tuple(result[name] for name in self.outputs)

    def probe(self, batch: int, tokens: int) -> Inputs:
        """Random inputs. Texts differ in length, and repeat words that the word features know."""
        model, random = self.model, torch.Generator().manual_seed(batch * tokens)
        if self.takes_images:
            side = model.config.image_size
            return {"pixel_values": torch.randn(batch, 3, side, side, generator=random)}
        vocabulary = torch.arange(model.config.encoder_config.vocab_size)
        pools = [vocabulary]
        if model.words is not None:
            pools.append(vocabulary[model.words.term_of_key[1 + vocabulary] > 0])
        pool = torch.cat([ids[torch.randperm(len(ids), generator=random)[:_PROBE_TOKENS]] for ids in pools])
        tokens = min(tokens, model.reach)
        mask = torch.arange(tokens) < torch.linspace(tokens, 1, batch).round()[:, None]
        ids = pool[torch.randint(len(pool), mask.shape, generator=random)].where(mask, model.pad_id)
        return {"input_ids": ids, "attention_mask": mask.long()}


def export_onnx(model: ContrasortModel, path: Path) -> float:
    """Write `model`, which moves to the CPU, as the ONNX file `path`.

    Returns:
        The largest difference from torch, as a share of the output's size.
    Raises:
        InputError: If the encoder cannot be exported, or the difference is above `TOLERANCE`.
    """
    if getattr(model.config, "takes_vectors", False):
        raise InputError("This model sorts vectors with a small head alone. Load it with torch, not as ONNX.")
    graph = _Graph(model.cpu().float()).eval()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as temporary:
        logger.info("Tracing the model.")
        staged = Path(temporary) / path.name
        program = _trace(graph)
        program.model.metadata_props.update(_metadata(graph))
        program.save(staged)  # Weights above 2 GB go into a second file.
        logger.info("Checking it against torch on other shapes.")
        difference = _largest_difference(graph, staged)
        if not difference <= TOLERANCE:
            raise InputError(
                f"The ONNX model differs from torch by {difference:.1e}, and the limit is {TOLERANCE:.0e}, "
                "so it was not written. Upgrade torch, onnxscript and onnxruntime, or use another encoder."
            )
        for file in sorted(staged.parent.iterdir(), key=lambda file: file == staged):
            file.replace(path.with_name(file.name))
    return difference


def _trace(graph: _Graph) -> Any:
    example = tuple(graph.probe(*_TRACED_SHAPE).values())
    axes = {0: "batch"} if graph.takes_images else {0: "batch", 1: "tokens"}
    try:
        with _quiet(), torch.no_grad():
            program = torch.onnx.export(
                graph,
                example,
                input_names=graph.inputs,
                output_names=graph.outputs,
                dynamic_shapes=(tuple(axes for _ in example),),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise InputError(
            f"This {graph.model.config.encoder_config.model_type} encoder cannot be exported "
            f"({first_line(error.__cause__ or error)}). Upgrade torch and onnxscript, or use another encoder."
        ) from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # They hold stack traces, with this computer's paths.
    return program


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the exporter's notes on its internals. The parity check tells whether it worked."""
    earlier = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(earlier)


def _metadata(graph: _Graph) -> dict[str, str]:
    """What a program needs, beside the preprocessor, to feed the graph and to read its logits."""
    config = graph.model.config
    labels = [write_paths([path]) for path in config.taxonomy] if graph.classifies else config.names
    limit = {"image_size": config.image_size} if graph.takes_images else {"max_length": graph.model.reach}
    values = {"model_type": config.model_type, "labels": json.dumps(labels), **limit}
    return {
        name: str(value)
        for name, value in (values | ({} if graph.takes_images else _reading(config))).items()
    }


def _reading(config: Any) -> dict[str, str]:
    """What must be done to a text before the tokenizer, and what the graph does with a long one."""
    steps = [
        "Normalise to NFC, drop invisible characters and collapse white space (text_cleaning.clean_text).",
        "Give no answer for a blank, or a non-answer such as NA (text_cleaning.is_non_answer).",
    ]
    if config.strip_markup or config.boilerplate:
        steps.append(
            f"Leave out markup and boilerplate: main_text.main_text(text, markup={config.strip_markup}, "
            f"mail={config.strip_mail}, boilerplate=the metadata's). Those files are in the model's folder."
        )
    steps += ["Put the metadata's prompt in front."] * bool(config.prompt)
    steps += ["Lower-case it all."] * config.lower_case
    steps.append("Tokenize, cut to max_length tokens, and pad on the right.")
    chunks = "None: the encoder reads a text in one piece."
    if config.reads_chunks:
        opening, closing = config.chunk_frame
        chunks = (
            f"The graph cuts the tokens into chunks of {config.max_length}, each of which repeats the text's "
            f"first {opening} and last {closing}, and averages their embeddings, "
            "weighted by their other tokens."
        )
    return {
        "preparation": json.dumps(steps),
        "prompt": config.prompt,
        "boilerplate": json.dumps(config.boilerplate or []),
        "chunks": chunks,
    }


def _largest_difference(graph: _Graph, path: Path) -> float:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    longest = 1 if graph.takes_images else graph.model.reach
    differences = []
    for shape in ((1, 2), (5, 17), (3, longest)):
        inputs = graph.probe(*shape)
        try:
            session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
            outputs = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise InputError(
                f"ONNX Runtime cannot run the exported model ({first_line(error)}), so it was not written. "
                "Upgrade torch, onnxscript and onnxruntime, or use another encoder."
            ) from error
        with torch.no_grad():
            expected = [tensor.numpy() for tensor in graph(*inputs.values())]
        for pair in zip(outputs, expected, strict=True):
            found, wanted = (part.clip(max=_SUREST_LOG_ODDS) if graph.classifies else part for part in pair)
            differences.append(np.abs(found - wanted).max() / max(1.0, np.abs(wanted).max()))
    return float(np.max(differences))
