"""Sort texts and images into groups with contrastive learning.

The names in `__all__` are the public interface. Each is imported when it is first used. Importing the package
also lets `AutoModel`, `AutoConfig` and `pipeline` open its models without remote code.
"""

from importlib import import_module
from typing import Any

from contrasort.registration import register as _register

_HOMES = {
    "TextClusterer": "estimators.text",
    "ImageClusterer": "estimators.images",
    "HierarchicalClassifier": "estimators.hierarchical",
    "SCCLConfig": "configuration.configuration_sccl",
    "SCCLModel": "modeling.modeling_sccl",
    "HGCLRConfig": "configuration.configuration_hgclr",
    "HGCLRForHierarchicalClassification": "modeling.modeling_hgclr",
    "ContrastiveClusteringConfig": "configuration.configuration_cc",
    "ContrastiveClusteringModel": "modeling.modeling_cc",
    "ContrastiveArguments": "trainers.arguments",
    "ContrastiveTrainer": "trainers.trainer",
    "InputError": "configuration.errors",
}
__all__ = list(_HOMES)

_register()


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
