"""The memory of a variable, which compiled functions share and update in place."""

from typing import Any
from weakref import WeakValueDictionary

from keras_keratin.src.tensor import Tensor
from keratin.extend import Array, SharedArray

_readers: WeakValueDictionary[int, Tensor] = WeakValueDictionary()


def before_writing() -> None:
    """Gives the tensors that still look at variables copies of their own."""
    while _readers:
        try:
            _, tensor = _readers.popitem()
        except KeyError:  # the last one has just died
            break
        tensor.contents = tensor.numpy()


class Storage(SharedArray):
    def __reduce__(self) -> tuple[Any, ...]:
        return Storage, (self.array.copy(),)

    def read(self) -> Tensor:
        """The present value. It is copied only if it lives to see a write."""
        tensor = Tensor(self.array)
        _readers[id(tensor)] = tensor
        return tensor

    def write(self, value: Array) -> None:
        before_writing()
        self.assign(value)
