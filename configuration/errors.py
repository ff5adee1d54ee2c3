"""The error for anything that the user can put right."""


class InputError(ValueError):
    """A file, option or model cannot be used. The message names the cause and the remedy.

    The command line prints it without a traceback and exits with 2.
    """
