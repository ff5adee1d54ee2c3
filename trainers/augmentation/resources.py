"""Finding the models and the dictionary that augmenters need."""

import os
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError, first_line

_SYSTEM_WORDNET = "/usr/share/wordnet"


def find_wordnet() -> Any:
    """Locate WordNet: in `WNSEARCHDIR`, among nltk's data, or where Debian installs it."""
    try:
        import nltk
    except ImportError as error:
        raise InputError(
            'The wordnet augmenter needs nltk. In your clone, run: pip install ".[wordnet]"'
        ) from error

    folder = os.environ.get("WNSEARCHDIR")
    if not folder:
        for resource in ("corpora/wordnet", "corpora/wordnet.zip/wordnet/"):
            try:
                return nltk.data.find(resource)
            except LookupError:
                continue
    if (Path(folder or _SYSTEM_WORDNET) / "data.noun").is_file():
        return Path(folder or _SYSTEM_WORDNET)
    raise InputError(
        f"The wordnet augmenter found no WordNet{f' in WNSEARCHDIR ({folder})' if folder else ''}. "
        "Run `python -m nltk.downloader wordnet` or, on Debian and Ubuntu, `sudo apt install wordnet-base`."
    )


def check_model(name: str, *, translates: bool) -> None:
    """Check from its config alone that a model exists and is of the right kind."""
    import transformers

    kind = "translation model" if translates else "masked language model"
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise unavailable(name, error) from error
    if translates:
        fits = type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
    else:
        fits = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
            config, "is_encoder_decoder", False
        )
    if not fits:
        raise InputError(f"{name} is a {config.model_type} model, but this augmenter needs a {kind}.")


def unavailable(name: str, error: Exception) -> InputError:
    return InputError(
        f"The augmenter cannot load {name} ({first_line(error)}). Check the name and run "
        f"`hf download {name}`, or choose another model or augmenter."
    )


def fingerprint(name: str) -> object:
    """What identifies a model in the cache. A local folder may be trained again under the same name."""
    if not Path(name).is_dir():
        return name
    files = sorted(path for path in Path(name).resolve().iterdir() if path.is_file())
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
