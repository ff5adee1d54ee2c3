"""Published builder scripts import these from here."""

from contrasort.files.tables import *  # noqa: F403
