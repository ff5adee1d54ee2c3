"""Strips markup, mail headers and boilerplate from a text. Copied into saved models."""

import hashlib
import html
import re
from collections.abc import Container, Iterable, Iterator

from .mail_headers import mail_headers
from .text_cleaning import clean_text

Span = tuple[int, int]

# A text is HTML if it closes an element, or has a line break or an image. "List<T>" and "a <div>" are not.
_IS_HTML = re.compile(r"</[a-z][\w:-]{0,30}>|<br ?/?>|<(?:img|p|div|span) [^<>=]*=", re.IGNORECASE)
_UNSEEN = re.compile(r"<(?:!--|(head|script|style)\b).*?(?:(?P<closed>(?(1)</\1>|-->))|$)", re.IGNORECASE)
_INLINE_TAG = re.compile(r"</?(?:a|b|em|font|i|span|strong|sub|sup|u)(?: [^<>]*)?>", re.IGNORECASE)
_TAG = re.compile(r"<[/!?]?[a-z][\w:-]*(?:[ /][^<>]*)?>", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{2,8};")
_MARKDOWN_LINK = re.compile(r"!?\[([^\[\]]*)\]\(https?://[^\s()]*\)")

_CAPITALS = "".join(filter(str.isupper, map(chr, range(0x500))))
# Exports often lose line breaks, so a capital letter may be all that shows where a signature begins.
_BOUNDARY = re.compile(rf"(?<=[.!?:;,|]) | (?=[{_CAPITALS}])|(?<=[。！？：、，]) ?")
_NUMBER = re.compile(r"\d+")
_LEAST_BYTES = 16
# Boilerplate is looked for this far into a text.
_CHARACTERS = 50_000


def without_markup(text: str) -> str:
    """Reduce a cleaned text's HTML, character references and Markdown links to their visible text."""
    seen = text
    if "<" in seen and _IS_HTML.search(seen):
        # A page may be cut off inside its script. In prose, an unclosed `<script>` is only mentioned.
        seen = _UNSEEN.sub(lambda part: " " if part["closed"] or text[0] == "<" else part[0], seen)
        seen = _TAG.sub(" ", _INLINE_TAG.sub("", seen))
    if "](" in seen:
        seen = _MARKDOWN_LINK.sub(r"\1", seen)
    if "&" in seen:
        seen = _ENTITY.sub(lambda entity: html.unescape(entity[0]), seen)
    return text if seen == text else clean_text(seen)


def passages(text: str) -> Iterator[tuple[str, Span]]:
    """The hash and span of the shortest passage of 16 or more bytes starting or ending at each boundary."""
    gaps = [gap.span() for gap in _BOUNDARY.finditer(text, 0, _CHARACTERS)]
    starts, ends = [0, *(end for _, end in gaps)], [*(start for start, _ in gaps), len(text)]
    sizes = [len(text[start:end].encode()) + 1 for start, end in zip(starts, ends, strict=True)]
    spans: dict[Span, None] = {}
    for first in range(len(sizes)):
        for step in (1, -1):
            last, size = first, sizes[first]
            while size <= _LEAST_BYTES and 0 <= last + step < len(sizes):
                last += step
                size += sizes[last]
            if size > _LEAST_BYTES:
                spans[starts[min(first, last)], ends[max(first, last)]] = None
    for start, end in spans:
        content = _NUMBER.sub("0", text[start:end]).encode()
        yield hashlib.blake2b(content, digest_size=8).hexdigest(), (start, end)


def joined(spans: Iterable[Span]) -> list[Span]:
    """Merge overlapping or adjacent `spans`, in order."""
    runs: list[Span] = []
    for start, end in sorted(spans):
        if runs and start <= runs[-1][1] + 1:
            runs[-1] = runs[-1][0], max(runs[-1][1], end)
        else:
            runs.append((start, end))
    return runs


def without_spans(text: str, spans: Iterable[Span]) -> str:
    edges = [0, *(edge for run in joined(spans) for edge in run), len(text)]
    kept = (text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))
    return " ".join(filter(None, kept))


def main_text(text: str, *, markup: bool, boilerplate: Container[str] = (), mail: bool = False) -> str:
    """A cleaned text less any `markup`, `mail` headers and passages with these hashes; never empty."""
    text = (without_markup(text) or text) if markup else text
    if mail and (headers := list(mail_headers(text[:_CHARACTERS]))):
        text = without_spans(text, headers) or text
    if not boilerplate:
        return text
    return without_spans(text, (span for key, span in passages(text) if key in boilerplate)) or text
