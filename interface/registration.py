"""Makes the installed code known to `AutoConfig`, `AutoModel` and `pipeline`, in either order of imports.

Importing transformers takes seconds, which `contrasort --help` must not wait for. So each registration runs
once someone else has imported the module that it concerns. That may be one of our own files, half-way
through its imports, so what is registered is a proxy that imports the real class at first use.
"""

import sys
from collections.abc import Callable, KeysView, Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from contrasort.configuration.formats import check_format
from contrasort.configuration.methods import METHODS

TASK = "contrasort"
_AUTO_MODELS = "transformers.models.auto.modeling_auto"
Hook = Callable[[ModuleType], None]


class _Proxy(type):
    """A class that forwards everything to the real one of its module and name."""

    def real(cls) -> Any:
        return getattr(import_module(cls.__module__), cls.__name__)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.real(), name)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.real()(*args, **kwargs)


class _ConfigProxy(_Proxy):
    def from_dict(cls, values: dict[str, Any], **options: Any) -> Any:
        check_format(values.get("format_version", 1))
        if values.get("custom_pipelines"):
            values = {**values, "custom_pipelines": _SavedPipelines(values["custom_pipelines"])}
        return cls.real().from_dict(values, **options)


class _SavedPipelines(dict[str, Any]):
    """`pipeline` takes its task from these keys, and insists on remote code for any task that is in here."""

    def keys(self) -> KeysView[str]:  # type: ignore[override]
        return {TASK: None}.keys()


def _register_configs(auto: ModuleType) -> None:
    for model_type, method in METHODS.items():
        proxy = _ConfigProxy(method.config, (), {"__module__": method.config_module})
        auto.CONFIG_MAPPING.register(model_type, proxy, exist_ok=True)


def _register_models(loaded: ModuleType) -> None:
    """`AutoModel` looks a config up by identity, so a model is registered by whichever loads last."""
    auto_model = getattr(sys.modules.get(_AUTO_MODELS), "AutoModel", None)
    for method in METHODS.values():
        config = getattr(sys.modules.get(method.config_module), method.config, None)
        if auto_model and config and loaded.__name__ in (_AUTO_MODELS, method.config_module):
            proxy = _Proxy(method.model, (), {"__module__": method.model_module, "config_class": config})
            auto_model.register(config, proxy, exist_ok=True)


def _register_pipeline(pipelines: ModuleType) -> None:
    from transformers import AutoModel

    proxy = _Proxy("ContrasortPipeline", (), {"__module__": "contrasort.modeling.pipelines"})
    pipelines.PIPELINE_REGISTRY.register_pipeline(TASK, proxy, pt_model=AutoModel, type="multimodal")


def _register_card_writer(base: ModuleType) -> None:
    """The models travel as remote code, so they cannot import the code that writes cards."""
    from contrasort.model_cards import render_card

    base.ContrasortModel.card_writer = staticmethod(render_card)


_HOOKS: dict[str, Hook] = {
    "transformers.models.auto.configuration_auto": _register_configs,
    _AUTO_MODELS: _register_models,
    **{method.config_module: _register_models for method in METHODS.values()},
    "transformers.pipelines": _register_pipeline,
    "contrasort.modeling.modeling_base": _register_card_writer,
}


class _PostImportHooks:
    """An import finder that lets the others find a module, and runs its hook once it has loaded."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _HOOKS:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader.exec_module = partial(self._load, spec.loader.exec_module)  # type: ignore[method-assign]
        return spec

    @staticmethod
    def _load(execute: Hook, module: ModuleType) -> None:
        execute(module)
        if hook := _HOOKS.get(module.__name__):  # A loader may be shared among modules.
            hook(module)


def register() -> None:
    loaded = {name: module for name in _HOOKS if (module := sys.modules.get(name))}
    sys.meta_path.insert(0, _PostImportHooks())
    for name, module in loaded.items():
        _HOOKS[name](module)
