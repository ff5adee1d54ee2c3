"""Sort texts and images into groups with contrastive learning.

The names in `__all__` are the public interface. Each is imported when it is first used. Importing the package
also lets `AutoModel`, `AutoConfig` and `pipeline` open its models without remote code.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from contrasort.configuration.errors import InputError as InputError
from contrasort.configuration.methods import METHODS as _METHODS
from contrasort.registration import register as _register

__all__ = [
    "ContrastiveArguments",
    "ContrastiveClusteringConfig",
    "ContrastiveClusteringModel",
    "ContrastiveTrainer",
    "HGCLRConfig",
    "HGCLRForHierarchicalClassification",
    "HierarchicalClassifier",
    "ImageClusterer",
    "InputError",
    "SCCLConfig",
    "SCCLModel",
    "TextClusterer",
    "serve_review",
    "split_texts",
]
__version__: str

_register()

if TYPE_CHECKING:
    from contrasort.cli.review import serve_review
    from contrasort.configuration.configuration_cc import ContrastiveClusteringConfig
    from contrasort.configuration.configuration_hgclr import HGCLRConfig
    from contrasort.configuration.configuration_sccl import SCCLConfig
    from contrasort.estimators.comparing import split_texts
    from contrasort.estimators.hierarchical import HierarchicalClassifier
    from contrasort.estimators.images import ImageClusterer
    from contrasort.estimators.text import TextClusterer
    from contrasort.modeling.modeling_cc import ContrastiveClusteringModel
    from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification
    from contrasort.modeling.modeling_sccl import SCCLModel
    from contrasort.trainers.arguments import ContrastiveArguments
    from contrasort.trainers.trainer import ContrastiveTrainer
else:
    _HOMES = {
        "TextClusterer": "contrasort.estimators.text",
        "ImageClusterer": "contrasort.estimators.images",
        "HierarchicalClassifier": "contrasort.estimators.hierarchical",
        "serve_review": "contrasort.cli.review",
        "split_texts": "contrasort.estimators.comparing",
        "ContrastiveArguments": "contrasort.trainers.arguments",
        "ContrastiveTrainer": "contrasort.trainers.trainer",
        **{method.config: method.config_module for method in _METHODS.values()},
        **{method.model: method.model_module for method in _METHODS.values()},
    }

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
