"""The format of saved models and results folders. Light to import."""

from .errors import InputError

FORMAT_VERSION = 3


def check_format(version: object, what: str = "model") -> None:
    """Refuse a format that this code does not know, before anything in it is read and misunderstood."""
    if not isinstance(version, int) or not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"This {what} was saved in format {version!r}, and this contrasort reads formats up to "
            f"{FORMAT_VERSION}. Upgrade contrasort to open it."
        )
