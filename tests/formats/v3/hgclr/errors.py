"""The error for anything that the user can put right."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_QUOTE = 300  # Some library errors list every model type that transformers knows.
_FLAG = re.compile(
    r"(?<![\w'\"-])--(?:(preset|encoder) (fast|full|paper|[\w-]+/[\w.-]*\w)|(by|clusters|date-format|encoder|"
    r"keep-boilerplate|known|min-confidence|namer(?:-model|-instruction)?|names|prompt|public|"
    r"teacher(?:-model|-rows)?|top-k|vectors))(?![\w-])"
)
_ARGUMENTS = {
    "clusters": "n_clusters=",
    "keep-boilerplate": "keep_boilerplate=True",
    "public": "private=False",
}
_commands_running = 0


@contextmanager
def on_the_command_line() -> Iterator[None]:
    """Inside this block, error messages name command-line flags instead of Python arguments."""
    global _commands_running
    _commands_running += 1
    try:
        yield
    finally:
        _commands_running -= 1


def is_on_the_command_line() -> bool:
    return _commands_running > 0


def worded(message: str) -> str:
    """Replace the flags in `message` with the estimators' arguments, unless on the command line."""

    def argument(flag: re.Match[str]) -> str:
        return (
            f'{flag[1]}="{flag[2]}"' if flag[1] else _ARGUMENTS.get(flag[3], flag[3].replace("-", "_") + "=")
        )

    return message if _commands_running else _FLAG.sub(argument, message)


class InputError(ValueError):
    """A file, option or model cannot be used. The message names the cause and the remedy.

    The command line prints it without a traceback and exits with 2.
    """

    def __init__(self, *arguments: object) -> None:
        super().__init__(*(worded(own) if isinstance(own, str) else own for own in arguments))


def first_line(error: BaseException) -> str:
    """The gist of another library's error, to quote inside a message of ours."""
    line = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
    return line if len(line) <= _LONGEST_QUOTE else line[:_LONGEST_QUOTE] + "…"
