"""The error for anything that the user can put right."""

_LONGEST_QUOTE = 300  # Some go on to list every model type that transformers knows.


class InputError(ValueError):
    """A file, option or model cannot be used. The message names the cause and the remedy.

    The command line prints it without a traceback and exits with 2.
    """


def first_line(error: BaseException) -> str:
    """The gist of another library's error, to quote inside a message of ours."""
    line = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
    return line if len(line) <= _LONGEST_QUOTE else line[:_LONGEST_QUOTE] + "…"
