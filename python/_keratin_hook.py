"""Makes Keras accept the name "keratin", and load keras_keratin for it.

From 3.16 on, Keras loads a plug-in by itself, once the name is on its list. Keras 3.15 knows only
its own backends, so while it is being imported Keratin borrows the name "openvino", and this module
answers the imports of that backend.

keratin.pth loads this into every interpreter, so it imports next to nothing.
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

_CONFIG, _SLOT = "keras.src.backend.config", f"keras.src.backend.{BORROWED_NAME}"
# What Keras imports from each module of the slot, and where keras_keratin.src has it.
_ALIASES = {
    f"{_SLOT}.core": ("Variable", "variable", "Variable"),
    f"{_SLOT}.layer": ("OpenvinoLayer", "layer", "BackendLayer"),
    f"{_SLOT}.trainer": ("OpenVINOTrainer", "trainer", "Trainer"),
    f"{_SLOT}.export": ("OpenvinoExportArchive", "export", "SavedModelExportArchive"),
}
_RECURRENT = "bidirectional_gru", "bidirectional_lstm", "cudnn_ok", "gru", "lstm", "rnn"


class _Finder:
    def __init__(self) -> None:
        self.is_borrowing = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        if name == "keras":
            self.is_borrowing = False
            return self._followed_by(self._give_back, name, path)
        if name == _CONFIG:
            return self._followed_by(self._introduce, name, path)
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

    def _introduce(self, config: Any) -> None:
        if config._BACKEND != NAME:
            return
        version = importlib.import_module("keras.src.version").__version__
        if major_and_minor(version) < (3, 15):
            raise ImportError(
                f"the keratin backend needs Keras 3.15 or later, but this is Keras {version}: "
                "pip install --upgrade keras"
            )
        if major_and_minor(version) == (3, 15):
            self.is_borrowing, config._BACKEND = True, BORROWED_NAME
        else:  # KERAS_ALLOW_UNOFFICIAL_BACKEND would do, but Keras reads it again at every use
            config.PLUGGABLE_BACKENDS = frozenset(
                [*getattr(config, "PLUGGABLE_BACKENDS", ()), NAME]
            )

    def _give_back(self, keras: Any) -> None:
        config: Any = sys.modules.get(_CONFIG)  # which Keras 2 lacks
        if self.is_borrowing:
            self.is_borrowing, config._BACKEND = False, NAME
            _extend_dynamic_backend()
            _extend_equalization(keras.layers.Equalization)
        if getattr(config, "_BACKEND", None) == NAME:
            importlib.import_module("keras_keratin.src.quantizers").install()


class _SlotLoader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == _SLOT:
            backend = importlib.import_module("keras_keratin.src")
            names = {
                name: getattr(home, name)
                for home in (backend, backend.ops)
                for name in home.__all__
            }
            names |= {name: getattr(backend.rnn, name) for name in _RECURRENT}
            names["random_seed_dtype"] = backend.random.seed_dtype
            vars(module).update(names, __all__=[*names])
        else:
            alias, home, name = _ALIASES[module.__name__]
            source = importlib.import_module(f"keras_keratin.src.{home}")
            setattr(module, alias, getattr(source, name))
            if alias == "Variable":  # this module is about to take the place of ops.core
                vars(module).update(_public_names(sys.modules["keras_keratin.src.ops.core"]))


def _public_names(module: ModuleType) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if not name.startswith("_")}


def major_and_minor(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2])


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


finder = _Finder()
sys.meta_path.insert(0, finder)
