"""Running out of memory, and keeping no more of it than is in use."""

import ctypes
import gc
import os
import sys

# torch has an error class only for CUDA's allocator. cuBLAS, cuDNN, Apple's GPU and the CPU say it in words.
_EXHAUSTED = ("out of memory", "_alloc_failed", "allocation_failed", "can't allocate memory")


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and any(sign in str(error).lower() for sign in _EXHAUSTED)


def release_device_memory() -> None:
    """Free what a failed step held. Call it after the `except` block, whose error keeps all that alive."""
    from accelerate.utils.memory import clear_device_cache

    gc.collect()
    clear_device_cache()


def keep_few_kernels() -> None:
    """oneDNN, and torch around it, each keep 1,024 kernels: hundreds of MiB, for texts of many lengths.

    Texts are embedded in order of length, so few are used again. Call it before torch computes anything.
    The training scripts do not: a ResNet's step needs more kernels than these, and would be slower.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")


def release_freed_memory() -> None:
    """glibc holds on to the gaps in its heaps, and the next step's large arrays would come on top."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
