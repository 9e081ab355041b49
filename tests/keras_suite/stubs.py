"""Stand-ins for the frameworks that are not installed, so that every test file imports."""

import importlib.machinery
import importlib.util
import sys

FRAMEWORKS = {"tensorflow": "TensorFlow", "torch": "PyTorch", "openvino": "OpenVINO"}


class Stub:
    """Can be used in any way while files are imported, and in none once the tests run."""

    is_usable = True

    def __init__(self, framework):
        self._framework = framework

    def __repr__(self):
        return f"<No module named '{self._framework}'>"

    def __call__(self, *args, **kwargs):
        if not Stub.is_usable:
            raise ModuleNotFoundError(repr(self))
        return Stub(self._framework)

    __getitem__ = __add__ = __mul__ = __or__ = __call__

    def __getattr__(self, name):
        if name == "__version__":
            return "0"
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        return self()

    def __iter__(self):
        self()
        return iter(())

    def __mro_entries__(self, bases):
        return (type("Base", (), {"__new__": self}),)


class Finder:
    def __init__(self):
        self.missing = [name for name in FRAMEWORKS if not importlib.util.find_spec(name)]

    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] in self.missing:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return Stub(spec.name.partition(".")[0])

    def exec_module(self, module):
        pass

    def install(self):
        sys.meta_path.append(self)

    def remove(self):
        Stub.is_usable = False
        sys.meta_path.remove(self)
        for name in [name for name, module in sys.modules.items() if isinstance(module, Stub)]:
            del sys.modules[name]
