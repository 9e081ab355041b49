"""Lets Keras 3.15, which knows a fixed list of backends, load keras_keratin.

While Keras is being imported, the backend borrows the name "openvino", and this module answers the
imports of that backend. keratin.pth loads it into every interpreter, so it imports next to nothing.
Its name may not begin with "keras", because keras.config.set_backend unloads all such modules.
"""

from __future__ import annotations

import importlib
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

NAME, BORROWED_NAME = "keratin", "openvino"
SUPPORTED_VERSION = ["3", "15"]

_CONFIG, _SLOT = "keras.src.backend.config", f"keras.src.backend.{BORROWED_NAME}"
# What Keras imports from each module of the slot, and where keras_keratin.src has it.
_ALIASES = {
    f"{_SLOT}.core": ("Variable", "variable", "Variable"),
    f"{_SLOT}.layer": ("OpenvinoLayer", "layer", "BackendLayer"),
    f"{_SLOT}.trainer": ("OpenVINOTrainer", "trainer", "Trainer"),
    f"{_SLOT}.export": ("OpenvinoExportArchive", "export", "SavedModelExportArchive"),
}


class _Finder:
    def __init__(self) -> None:
        self.is_borrowing = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        if name == "keras":
            self.is_borrowing = False
            return self._followed_by(self._give_back, name, path)
        if name == _CONFIG:
            return self._followed_by(self._borrow, name, path)
        if self.is_borrowing and (name == _SLOT or name in _ALIASES):
            machinery = importlib.import_module("importlib.machinery")
            return machinery.ModuleSpec(name, _SlotLoader(), is_package=name == _SLOT)
        return None

    def _followed_by(
        self, action: Callable[[Any], None], name: str, path: Sequence[str] | None
    ) -> ModuleSpec | None:
        """What the other finders make of `name`, with `action` run on the finished module."""
        others = [f for f in sys.meta_path if f is not self and hasattr(f, "find_spec")]
        spec: Any = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # a loader may serve other modules too
                    action(module)

            spec.loader.exec_module = execute_and_act
        return spec

    def _borrow(self, config: Any) -> None:
        if config._BACKEND == NAME:
            _check_version()
            self.is_borrowing, config._BACKEND = True, BORROWED_NAME

    def _give_back(self, keras: Any) -> None:
        if self.is_borrowing:
            config: Any = sys.modules[_CONFIG]
            self.is_borrowing, config._BACKEND = False, NAME
            _extend_dynamic_backend()
            _extend_equalization(keras.layers.Equalization)
            _extend_export(keras.Model)


class _SlotLoader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == _SLOT:
            backend = importlib.import_module("keras_keratin.src")
            vars(module).update({name: getattr(backend, name) for name in backend.__all__})
            vars(module).update({name: getattr(backend.ops, name) for name in backend.ops.__all__})
            module.__dict__["__all__"] = [*backend.__all__, *backend.ops.__all__]
        else:
            alias, home, name = _ALIASES[module.__name__]
            source = importlib.import_module(f"keras_keratin.src.{home}")
            setattr(module, alias, getattr(source, name))
            if alias == "Variable":  # this module is about to take the place of ops.core
                vars(module).update(_public_names(sys.modules["keras_keratin.src.ops.core"]))


def _public_names(module: ModuleType) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if not name.startswith("_")}


def _check_version() -> None:
    version = importlib.import_module("keras.src.version").__version__
    if version.split(".")[:2] != SUPPORTED_VERSION:
        wanted = ".".join(SUPPORTED_VERSION)
        raise ImportError(
            f"the keratin backend needs Keras {wanted}, but this is Keras {version}: "
            f"pip install 'keras=={wanted}.*'"
        )


def _extend_dynamic_backend() -> None:
    """The preprocessing layers reach their backend through this class, by name."""
    cls = importlib.import_module("keras.src.utils.backend_utils").DynamicBackend
    slot, select, look_up = sys.modules[_SLOT], cls.set_backend, cls.__getattr__

    def set_backend(self: Any, backend: str) -> None:
        if backend == NAME:
            self._backend = backend
        else:
            select(self, backend)

    def attribute(self: Any, name: str) -> Any:
        if "_backend" not in vars(self):  # as while it is being copied
            raise AttributeError(name)
        return getattr(slot, name) if self._backend == NAME else look_up(self, name)

    cls.set_backend, cls.__getattr__ = set_backend, attribute


def _extend_equalization(cls: Any) -> None:
    """It avoids `nonzero`, which cannot be compiled, only on the backends that it knows by name."""
    equalize = cls._apply_equalization
    dynamic_backend = importlib.import_module("keras.src.utils.backend_utils").DynamicBackend

    def apply(self: Any, *args: Any) -> Any:
        if self.backend.name == NAME:  # the method reads nothing else of the layer
            stand_in = {"backend": dynamic_backend(BORROWED_NAME), "bins": self.bins}
            self = importlib.import_module("types").SimpleNamespace(**stand_in)
        return equalize(self, *args)

    cls._apply_equalization = apply


def _extend_export(cls: Any) -> None:
    others = cls.export

    def export(
        self: Any, filepath: Any, format: str = "tf_saved_model", *args: Any, **kw: Any
    ) -> Any:
        if format != NAME:
            return others(self, filepath, format, *args, **kw)
        named = dict(zip(("verbose", "input_signature"), args, strict=False))
        return importlib.import_module("keras_keratin").export(self, filepath, **named, **kw)

    cls.export = importlib.import_module("functools").wraps(others)(export)


finder = _Finder()
sys.meta_path.insert(0, finder)
