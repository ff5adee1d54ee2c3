"""Hands freed memory back to the system."""

import ctypes
import sys


def release_freed_memory() -> None:
    """glibc holds on to the gaps in its heaps, and the next step's large arrays would come on top."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
