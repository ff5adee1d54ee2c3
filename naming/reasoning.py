"""Removes what chat models put around an answer: their reasoning, and Markdown code fences."""

import re

_END_OF_REASONING = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*```\w*[ \t\r]*$|```", re.MULTILINE)


def after_reasoning(reply: str) -> str:
    return _END_OF_REASONING.split(reply)[-1]


def without_fences(answer: str) -> str:
    return _FENCE.sub("", answer)
