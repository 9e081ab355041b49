"""The names, shapes and dtypes of an exported function's inputs."""

import dataclasses
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from keras.src import tree
from keras.src.backend.common.keras_tensor import KerasTensor

import keratin
from keras_keratin.src.tensor import Tensor
from keras_keratin.src.trace import Trace


@dataclasses.dataclass(frozen=True)
class OpenSize:
    name: str
    maximum: int | None


ENDLESS = OpenSize("time", None)  # the length of a stream


@dataclasses.dataclass(frozen=True)
class Input:
    name: str
    dtype: str
    shape: tuple[int | OpenSize, ...]

    def sample(self) -> KerasTensor:
        """With each open size at its maximum."""
        sizes = [n.maximum if isinstance(n, OpenSize) else n for n in self.shape]
        return KerasTensor(sizes, self.dtype)


def is_spec(x: Any) -> bool:
    """Anything else in a signature, such as None or a flag, is passed as it is."""
    return hasattr(x, "shape")


def map_inputs(convert: Callable[[Input], Any], nest: Any) -> Any:
    return tree.map_structure(lambda x: convert(x) if isinstance(x, Input) else x, nest)


def named(nest: Any, letter: str) -> Any:
    """Gives each spec the name of its key, or else its own, or else `letter` with a number."""
    leaves = tree.flatten_with_path(nest)
    is_one_of_many = sum(is_spec(x) for _, x in leaves) > 1
    seen = Counter[str]()

    def name_of(path: tuple[Any, ...], spec: Any) -> str:
        own = getattr(spec, "name", None) or ""
        keys = [key for key in path if isinstance(key, str)]
        name = "_".join(keys) or ("" if own.startswith("keras_tensor") else own)
        name = name if name and is_one_of_many else letter
        seen[name] += 1
        return name if seen[name] == 1 else f"{name}_{seen[name] - 1}"

    return tree.pack_sequence_as(
        nest, [_Spec(name_of(path, x), x) if is_spec(x) else x for path, x in leaves]
    )


class _Spec:
    def __init__(self, name: str, given: Any) -> None:
        if given.shape is None or getattr(given, "dtype", None) is None:
            raise ValueError(
                f"an export needs a dtype and a shape for '{name}', and got {given!r:.200}: give "
                "its signature a spec such as keras.InputSpec('float32', (None, 28, 28))"
            )
        self.name, self.dtype, self.shape = name, str(given.dtype), tuple(given.shape)


class Sizes:
    """Settles what each size of a signature is: a number, the batch, or another open size."""

    def __init__(
        self, batch_size: int | None, max_batch_size: int | None, options: Mapping[str, Any]
    ) -> None:
        self._maxima: dict[str, int] = {
            **(options.get("sizes") or {}),
            **(options.get("maxima") or {}),
        }
        if batch_size is not None and max_batch_size is not None:
            raise ValueError("give batch_size or max_batch_size, not both")
        limits = {"batch_size": batch_size, "max_batch_size": max_batch_size, **self._maxima}
        for name, size in limits.items():
            if size is not None and operator.index(size) < 1:
                raise ValueError(f"{name} must be at least 1, not {size}")
        most_rows = max_batch_size or self._maxima.get("batch")
        self._asked_batch = batch_size or (most_rows and OpenSize("batch", most_rows))
        self.has_batch = False
        self._batch: int | OpenSize = 1
        self._by_axis: dict[int, OpenSize] = {}

    def require_batch(self) -> None:
        if self._asked_batch and not self.has_batch:
            raise ValueError(
                "no input has a batch axis: in input_signature, give it None for its first size"
            )

    def arguments(self, nest: Any, stream_axis: int | None = None) -> Any:
        """The inputs of one function, from what `named` gave. The labels that follow share its
        sizes. A stream may leave the size of its axis unknown."""
        specs = [x for x in tree.flatten(nest) if isinstance(x, _Spec)]
        firsts = [x.shape[0] for x in specs if x.shape]
        self._batch = self._asked_batch or (firsts[0] if firsts else None) or 1
        self._by_axis = {} if stream_axis is None else {stream_axis: ENDLESS}
        for spec in reversed(specs):
            for axis, size in enumerate(spec.shape):
                if own := size is None and self._own_size(spec, axis):
                    self._by_axis[axis] = own
        return self._resolved(nest, "input", first_is_batch=len({*firsts}) == 1)

    def targets(self, nest: Any, kind: str) -> Any:
        """Labels or sample weights."""
        return self._resolved(nest, kind, first_is_batch=True)

    def _own_size(self, spec: _Spec, axis: int) -> OpenSize | None:
        name = f"{spec.name}_{axis}"
        return OpenSize(name, self._maxima[name]) if name in self._maxima else None

    def _resolved(self, nest: Any, kind: str, first_is_batch: bool) -> Any:
        def size(spec: _Spec, axis: int) -> int | OpenSize:
            given = spec.shape[axis]
            if own := self._own_size(spec, axis):
                return own
            if axis == 0 and (given is None or first_is_batch):
                self.has_batch = True
                return self._batch
            if given is None and axis not in self._by_axis:
                raise ValueError(
                    f"axis {axis} of '{spec.name}' has no size: leave it open with maxima="
                    f"{{'{spec.name}_{axis}': N}}, or give {kind}_signature a spec with a number"
                )
            return self._by_axis[axis] if given is None else given

        def resolve(x: Any) -> Any:
            if not isinstance(x, _Spec):
                return x
            return Input(x.name, x.dtype, tuple(size(x, axis) for axis in range(len(x.shape))))

        return tree.map_structure(resolve, nest)


class Placeholders:
    """Those of one trace. Functions share them, so that each has its parameters' plain names."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._sizes: dict[OpenSize, keratin.Size] = {}
        self._made: dict[Input, Tensor] = {}

    def __call__(self, nest: Any) -> Any:
        # Functions take their open sizes in the order of naming, and the batch comes first.
        sizes = open_sizes(tree.flatten(nest))
        for size in sorted(sizes, key=lambda size: size.name != "batch"):
            if size not in self._sizes:
                self._sizes[size] = keratin.named_size(size.name, size.maximum)
        return map_inputs(self._placeholder, nest)

    def _placeholder(self, x: Input) -> Tensor:
        if x not in self._made:
            shape = [self._sizes[n] if isinstance(n, OpenSize) else n for n in x.shape]
            self._made[x] = self._trace.placeholder(shape, x.dtype, x.name)
        return Tensor(self._made[x].contents, self._made[x].origin)  # without a Keras mask


def open_sizes(leaves: Sequence[Any]) -> list[OpenSize]:
    return [n for x in leaves if isinstance(x, Input) for n in x.shape if isinstance(n, OpenSize)]


def model_signature(model: Any) -> list[Any]:
    """A spec, or a nest of them, for each argument of `call`."""
    from keras.src.export.export_utils import get_input_signature  # which imports the backend

    signature = get_input_signature(model)
    try:
        inputs = model.inputs
    except AttributeError:  # it is a subclass, or a Sequential that has only been called
        return [*signature]
    return tree.pack_sequence_as([*signature], inputs)  # Keras's specs lose the first sizes
