"""Handing models on: ONNX export, and the catalogue of benchmark models."""

from importlib.util import find_spec

from contrasort.configuration.errors import InputError


def require_onnx() -> None:
    """Check, before any slow import, that the `onnx` extra is installed."""
    if missing := [name for name in ("onnx", "onnxruntime", "onnxscript") if find_spec(name) is None]:
        raise InputError(f"Exporting needs {', '.join(missing)}. Run `pip install 'contrasort[onnx]'`.")
