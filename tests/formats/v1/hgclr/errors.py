"""The error for anything that the user can put right."""


class InputError(ValueError):
    """A file, option or model cannot be used. The message names the cause and the remedy.

    The command line prints it without a traceback and exits with 2.
    """


def first_line(error: BaseException) -> str:
    """The gist of another library's error, to quote inside a message of ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
