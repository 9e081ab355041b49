"""The ops that hand their work to another module of the backend."""

from collections.abc import Callable
from typing import Any

from keras.src import backend
from keras.src.backend.common.backend_utils import vectorize_impl

from keras_keratin.src.ops import core


def slogdet(x: Any) -> Any:
    return backend.ops.linalg.slogdet(x)


def vectorize(
    pyfunc: Callable[..., Any], *, excluded: Any = None, signature: str | None = None
) -> Callable[..., Any]:
    def vectorized(*args: Any, **kwargs: Any) -> Any:
        # Keras's helper drops `excluded`, so those arguments are bound here.
        mapped = [i for i in range(len(args)) if i not in (excluded or ())]

        def bound(*elements: Any) -> Any:
            given = dict(enumerate(args)) | dict(zip(mapped, elements, strict=True))
            return pyfunc(*given.values(), **kwargs)

        return vectorize_impl(bound, _map_some, signature=signature)(*[args[i] for i in mapped])

    return vectorized


def _map_some(function: Callable[..., Any], axes: tuple[int | None, ...]) -> Callable[..., Any]:
    """Maps over the first axis of each argument whose entry in `axes` is not None."""

    def mapped(*args: Any) -> Any:
        def one(elements: list[Any]) -> Any:
            pairs = zip(args, elements, strict=True)
            return function(*[whole if part is None else part for whole, part in pairs])

        sequences = [None if axis is None else x for x, axis in zip(args, axes, strict=True)]
        return core.vectorized_map(one, sequences)

    return mapped
