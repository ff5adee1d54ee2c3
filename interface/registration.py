"""Makes the installed code known to `AutoConfig`, `AutoModel` and `pipeline`, without importing anything.

Each registration waits until someone imports the module of transformers that it concerns. What it registers
is a stand-in, so that using one method never imports the others.
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

TASK = "contrasort"
# A model type's suffix in `configuration_*` and `modeling_*`, its config and its model.
_METHODS = {
    "sccl": ("sccl", "SCCLConfig", "SCCLModel"),
    "hgclr": ("hgclr", "HGCLRConfig", "HGCLRForHierarchicalClassification"),
    "contrastive-clustering": ("cc", "ContrastiveClusteringConfig", "ContrastiveClusteringModel"),
}

Action = Callable[[ModuleType], None]


class _ImportWatcher:
    """An import finder that finds nothing itself, and acts once a watched module has been loaded."""

    def __init__(self) -> None:
        self.waiting: dict[str, list[Action]] = {}

    def when_imported(self, name: str, action: Action) -> None:
        if sys.modules.get(name) is not None:
            action(sys.modules[name])
        else:
            self.waiting.setdefault(name, []).append(action)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.waiting:
            return None
        others = (finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :])
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader.exec_module = partial(self._load, spec.loader.exec_module)  # type: ignore[method-assign]
        return spec

    def _load(self, execute: Action, module: ModuleType) -> None:
        execute(module)
        for action in self.waiting.pop(module.__name__, ()):
            action(module)


class _StandIn(type):
    """The type of a class that passes everything on to the real one of its name, imported at first use."""

    def real(cls) -> Any:
        return getattr(import_module(cls.__module__), cls.__name__)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.real(), name)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.real()(*args, **kwargs)


class _ConfigStandIn(_StandIn):
    def from_dict(cls, values: dict[str, Any], **options: Any) -> Any:
        from contrasort.inference.saving import check_format

        check_format(values)
        if values.get("custom_pipelines"):
            values = {**values, "custom_pipelines": _SavedPipelines(values["custom_pipelines"])}
        return cls.real().from_dict(values, **options)


class _SavedPipelines(dict[str, Any]):
    """`pipeline` takes its task from these keys, and insists on remote code for any task that is in here."""

    def keys(self) -> Any:
        return {TASK: None}.keys()


def register() -> None:
    watcher = _ImportWatcher()
    sys.meta_path.insert(0, watcher)
    watcher.when_imported("transformers.models.auto.configuration_auto", _register_configs)
    watcher.when_imported("transformers.pipelines", _register_pipeline)
    watcher.when_imported("contrasort.modeling.modeling_base", _lend_card_writer)

    def await_auto_model(model_type: str, configuration: ModuleType) -> None:
        action = partial(_register_model, model_type, configuration)
        watcher.when_imported("transformers.models.auto.modeling_auto", action)

    for model_type, (suffix, _, _) in _METHODS.items():
        name = f"contrasort.configuration.configuration_{suffix}"
        watcher.when_imported(name, partial(await_auto_model, model_type))


def _register_configs(auto: ModuleType) -> None:
    for model_type, (suffix, name, _) in _METHODS.items():
        home = f"contrasort.configuration.configuration_{suffix}"
        auto.CONFIG_MAPPING.register(
            model_type, _ConfigStandIn(name, (), {"__module__": home}), exist_ok=True
        )


def _register_model(model_type: str, configuration: ModuleType, auto: ModuleType) -> None:
    suffix, config_name, name = _METHODS[model_type]
    config = getattr(configuration, config_name)
    known = {"__module__": f"contrasort.modeling.modeling_{suffix}", "config_class": config}
    auto.AutoModel.register(config, _StandIn(name, (), known), exist_ok=True)


def _register_pipeline(pipelines: ModuleType) -> None:
    from transformers import AutoModel

    stand_in = _StandIn("ContrasortPipeline", (), {"__module__": "contrasort.modeling.pipelines"})
    pipelines.PIPELINE_REGISTRY.register_pipeline(TASK, stand_in, pt_model=AutoModel, type="multimodal")


def _lend_card_writer(base: ModuleType) -> None:
    """The models travel as remote code, so they cannot import the code that writes cards."""
    from contrasort.model_cards import render_card

    base.ContrasortModel.card_writer = staticmethod(render_card)
