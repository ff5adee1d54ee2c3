"""Chooses the encoder and text cleaning for a user's texts, and reports those choices."""

import logging
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol

from contrasort.algorithms.languages import other_languages
from contrasort.configuration.errors import InputError, worded
from contrasort.configuration.main_text import main_text
from contrasort.configuration.own_vectors import vector_size
from contrasort.inference.boilerplate import find_boilerplate
from contrasort.inference.encoders import (
    DEFAULT_TEXT_ENCODER,
    MULTILINGUAL_ENCODER,
    Encoder,
    Model,
    load_text_model,
    new_vector_model,
)
from contrasort.inference.text_embedding import embed_tokens
from contrasort.modeling.modeling_text import TextModel

logger = logging.getLogger(__name__)

_NOTABLE_SHARE = 0.1
_MULTILINGUAL_VOCABULARY = 100_000
_SHOWN, _SHOWN_CHARACTERS = 3, 50
_KEEP = "--keep-boilerplate keeps it."


class Reading(Protocol):
    """The settings that say how texts are read."""

    @property
    def preset(self) -> str: ...
    @property
    def encoder(self) -> Encoder | None: ...
    @property
    def prompt(self) -> str | None: ...
    @property
    def keep_boilerplate(self) -> bool: ...


def open_reader(
    cls: type[Model],
    texts: Sequence[str],
    settings: Reading,
    values: Mapping[str, Any],
    *,
    task: str,
    labels: Sequence[Sequence[Hashable]] = (),
) -> tuple[Model, list[str]]:
    """A new model for `texts`, with these config `values`; and notes for the user, which are logged too.

    The preset `paper` reads every text as it is, and no further than the encoder's length.

    Args:
        task: The name of the prompt to take from an encoder that has no default one.
        labels: Each text's labels, if any are known.
    """
    is_paper, given = settings.preset == "paper", list(dict.fromkeys(filter(None, texts)))
    cleans = not (is_paper or settings.keep_boilerplate)
    if size := vector_size(texts):
        _check_for_vectors(settings)
        return new_vector_model(cls, size, strip_markup=cleans, strip_mail=cleans, **values), []
    seen = [main_text(text, markup=True, mail=True) for text in given] if cleans else given
    languages = other_languages(seen)
    is_foreign, notes = sum(languages.values()) >= _NOTABLE_SHARE, []
    encoder = settings.encoder or (MULTILINGUAL_ENCODER if is_foreign else DEFAULT_TEXT_ENCODER)
    codes = ", ".join(list(languages)[:_SHOWN])
    foreign = f"About {sum(languages.values()):.0%} of the texts are not English ({codes})"
    if is_foreign and not settings.encoder:
        notes.append(f"{foreign}, so they are read with {encoder}. --encoder chooses another.")
        logger.info(worded(notes[0]))  # Before its download.
    said = len(notes)
    model = load_text_model(cls, encoder, prompt=settings.prompt, task=task, whole=not is_paper, **values)
    if model.config.prompt:
        logger.info(worded("Each text follows the prompt %r. --prompt gives another."), model.config.prompt)
    if cleans:
        plain = dict(zip(given, seen, strict=True))
        known = {plain.get(text, ""): set(own) for text, own in zip(texts, labels, strict=False) if own}
        notes += _leave_out(model, given, seen, known)
    for note in notes[said:]:
        logger.info(worded(note))
    if is_foreign and model.config.encoder_config.vocab_size < _MULTILINGUAL_VOCABULARY:
        notes.append(f"{foreign}, and this encoder may know no other. Try --encoder {MULTILINGUAL_ENCODER}.")
        logger.warning(worded(notes[-1]))
    return model, list(map(worded, notes))


def _check_for_vectors(settings: Reading) -> None:
    if settings.encoder or settings.prompt:
        raise InputError("Your own vectors take the encoder's place. Leave out --encoder and --prompt.")
    if settings.preset in ("full", "paper"):
        raise InputError(
            f"The preset {settings.preset} fine-tunes an encoder, and vectors have none. Use fast."
        )


def _leave_out(
    model: TextModel, given: list[str], seen: list[str], labels: Mapping[str, set[Hashable]]
) -> list[str]:
    """Make `model` skip markup, mail headers and boilerplate. `seen` is `given` without the first two."""
    found = find_boilerplate(
        list(dict.fromkeys(seen)), lambda some: embed_tokens(model, model.tokenize(some)), labels
    )
    model.config.strip_markup = model.config.strip_mail = True
    model.config.boilerplate = found.hashes or None
    notes = []
    if marked := sum(map(str.__ne__, given, seen)):
        notes.append(
            f"Markup or mail headers are left out of {marked:,} of {len(given):,} distinct texts. {_KEEP}"
        )
    if found.hashes:
        shown = [
            repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS].rstrip() + "…")
            for text in found.examples[:_SHOWN]
        ]
        more = f" and {len(found.examples) - _SHOWN:,} more" * (len(found.examples) > _SHOWN)
        notes.append(f"Text that recurs in unrelated rows is left out: {', '.join(shown)}{more}. {_KEEP}")
    return notes


def token_warnings(model: TextModel, texts: Sequence[str], token_ids: Sequence[Sequence[int]]) -> list[str]:
    """Log and return what the encoder misses of `texts`: their ends, or their characters."""
    if model.config.takes_vectors:
        return []
    limit, notes = model.config.embedded_length, []
    full = [text for text, row in zip(texts, token_ids, strict=True) if len(row) >= limit]
    if cut := model.count_truncated(full, limit=limit):
        notes.append(f"{cut:,} of {len(texts):,} texts were truncated to their first {limit:,} tokens.")
    unknown, frame = model.preprocessor.unk_token_id, len(model.tokenize([""])[0])
    unread = sum(2 * row.count(unknown) > len(row) - frame for row in token_ids)
    if unread >= max(1, _NOTABLE_SHARE * len(texts)):
        remedy = "Choose another --encoder."
        if model.config.encoder_name != MULTILINGUAL_ENCODER:
            remedy = f"--encoder {MULTILINGUAL_ENCODER} knows emoji and most scripts."
        notes.append(
            f"This encoder cannot tell {unread:,} of {len(texts):,} texts apart, as it does not know most of "
            f"their characters. {remedy}"
        )
    for note in (notes := list(map(worded, notes))):
        logger.warning(note)
    return notes
