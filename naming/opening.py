"""Opens the namer that a user chose. Each kind is imported only when it is asked for."""

import os
from collections.abc import Callable

from contrasort.configuration.errors import InputError
from contrasort.naming.base import IMAGE_NAMER, Namer


def open_namer(
    spec: str | os.PathLike[str] | Callable[[str], str],
    *,
    model: str | None = None,
    instruction: str | None = None,
    images: bool = False,
) -> Namer:
    """The namer that `spec` stands for. Nothing is sent yet.

    Args:
        spec: A Hub id or folder, an OpenAI-compatible endpoint's URL, or a function from prompt to reply.
        model: The model's name at the endpoint.
        instruction: Added to each prompt, such as "Answer in Spanish".
        images: Whether the groups are of images, which only an image classifier can name.
    """
    if not (callable(spec) or isinstance(spec, str | os.PathLike)):
        raise InputError(
            f"--namer must be a Hub id, a folder, a URL or a function; got {type(spec).__name__}."
        )
    if not isinstance(model, str | None) or not isinstance(instruction, str | None):
        raise InputError("--namer-model and --namer-instruction must each be one string.")
    is_url = isinstance(spec, str) and "://" in spec
    if images and (callable(spec) or is_url or model or instruction):
        raise InputError(
            f"Only an image classifier can name images. Give --namer its Hub id or folder, such as "
            f"{IMAGE_NAMER}, without --namer-model or --namer-instruction."
        )
    if model and not is_url:
        raise InputError(
            "--namer-model chooses a model at an endpoint. Give --namer its URL, or leave it out."
        )
    if callable(spec):
        from contrasort.naming.chat import FunctionNamer

        return FunctionNamer(spec, instruction or "")
    if is_url:
        from contrasort.naming.endpoint import EndpointNamer

        return EndpointNamer(os.fspath(spec), model or None, instruction or "")
    if images:
        from contrasort.naming.images import ImageNamer

        return ImageNamer(os.fspath(spec))
    from contrasort.naming.local import LocalNamer

    return LocalNamer(os.fspath(spec), instruction or "")
