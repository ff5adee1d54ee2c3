"""What a language model is shown of a group, and what may be kept of its reply."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher

import numpy as np

from contrasort.algorithms.privacy import is_publishable
from contrasort.configuration.text_cleaning import clean_text
from contrasort.naming.base import Named, Outcome
from contrasort.naming.reasoning import after_reasoning, without_fences

NO_TEXT = "the rows have no text"
_SEARCHED_ROWS = 2000
_MOST_WORDS = 8
_LONGEST_NAME = 60
_DESCRIPTION_LENGTHS = range(8, 301)
_LONGEST_QUOTE = 40
_LONGEST_REPLY = 100_000  # With its reasoning.
_LONGEST_ANSWER = 2000

_LABEL = re.compile(r"^[#*_ ]*(?:name|topic|title|label|description)[*_ ]*:", re.IGNORECASE)
_MARKUP = re.compile(
    r"^[=+@|[-]|<[/!?a-z]|\]\(|[{}]|\\[a-z]|&#?\w+;|[\u202a-\u202e\u2066-\u2069]", re.IGNORECASE
)
_CHATTER = re.compile(
    r"(?:I|I['’]m|sorry|unfortunately|sure|certainly|okay|as an AI|here is|here are|here['’]s)[ ,!]",
    re.IGNORECASE,
)
# Not after an initial, or a short abbreviation such as "vs." or "Mr.".
_SENTENCE_END = re.compile(r"(?<=[^\s.]{3}[.!?]) (?![a-z])|(?<=[。！？])")
_WRAPPING = " \"'“”‘’«»「」`*_"


def choose_examples(
    texts: Sequence[str], rows: np.ndarray, keywords: Sequence[str], *, count: int, length: int
) -> list[str]:
    """For each keyword in turn, the start of a text that holds it, so that the examples cover the group."""
    searched = np.random.default_rng(0).permutation(rows)[:_SEARCHED_ROWS].tolist()
    waiting = list(dict.fromkeys(filter(None, (clean_text(texts[row][:length]) for row in searched))))
    chosen: list[str] = []
    for keyword in [*keywords, *[""] * count]:
        found = next((text for text in waiting if keyword.lower() in text.lower()), None)
        if found is not None and len(chosen) < count:
            waiting.remove(found)
            chosen.append(found)
    return chosen


def listing(examples: Sequence[str], keywords: Sequence[str]) -> str:
    return "".join(f"- {text}\n" for text in examples) + f"\nKeywords: {', '.join(keywords)}\n\n"


def read_reply(reply: object, examples: Sequence[str] = ()) -> Outcome:
    """The name and description in a reply: a JSON object, or a line for each."""
    if not isinstance(reply, str | None):
        return f"the reply is a {type(reply).__name__}, not a string"
    reply = reply or ""
    answer = without_fences(after_reasoning(reply[:_LONGEST_REPLY])).strip()
    if len(reply) > _LONGEST_REPLY or len(answer) > _LONGEST_ANSWER:
        return "the reply is too long"
    if not answer:
        return "the reply is empty"
    name, description = _fields(answer)
    name = _SENTENCE_END.split(_unwrapped(name))[0].strip(_WRAPPING + ",;").rstrip(".。" + _WRAPPING)
    if _MARKUP.search(name):
        return "the name holds markup or a formula"
    if not is_publishable(name):
        return "the name holds an address or a long number"
    fits = len(name) <= _LONGEST_NAME and len(name.split()) <= _MOST_WORDS and any(map(str.isalpha, name))
    if not fits or _CHATTER.match(f"{name} ") or name.endswith(":") or name.count(",") > 2:
        return "the reply is no short name"
    return Named(name, tidy_description(description, examples))


def tidy_description(text: str, examples: Sequence[str]) -> str:
    """The first sentence, or "" if it may not be published. A model holds no rows, so it may quote none."""
    sentence = _SENTENCE_END.split(_unwrapped(text))[0].strip(_WRAPPING)
    if len(sentence) not in _DESCRIPTION_LENGTHS or _MARKUP.search(sentence) or not is_publishable(sentence):
        return ""
    own = sentence.casefold().rstrip(".!?。")
    for example in examples:
        shared = SequenceMatcher(None, own, example.casefold(), autojunk=False).find_longest_match()
        if shared.size >= min(_LONGEST_QUOTE, len(own)):
            return ""
    return sentence


def _fields(answer: str) -> tuple[str, str]:
    if "{" in answer:
        with suppress(ValueError, RecursionError):
            found = json.JSONDecoder().raw_decode(answer, answer.index("{"))[0]
            values = {key.lower(): value for key, value in found.items() if isinstance(value, str)}
            return values.get("name", ""), values.get("description", "")
        return "", ""
    name, second, *_ = *filter(str.strip, answer.splitlines()), ""
    is_description = _LABEL.match(second) or second.rstrip().endswith((".", "。"))
    return name, second if is_description else ""


def _unwrapped(line: str) -> str:
    """Without a label, a bullet, a heading's mark, quotes or emphasis."""
    line = _LABEL.sub("", re.sub(r"^(?:#+|-|\d\.) ", "", clean_text(line)))
    return line.replace("**", "").strip(_WRAPPING)
