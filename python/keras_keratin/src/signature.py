"""The shapes and dtypes of an exported model's inputs and labels."""

import functools
import operator
from typing import Any

from keras.src import backend, tree
from keras.src.backend import config
from keras.src.backend.common.keras_tensor import KerasTensor

import keratin
from keras_keratin.src.tensor import Tensor
from keras_keratin.src.trace import Trace


class Signature:
    """Nests of anything that has a shape and a dtype. The first axis of each is the batch."""

    def __init__(
        self,
        model: Any,
        batch_size: int | None,
        max_batch_size: int | None,
        given: Any,
        open_axis: int | None = None,
    ) -> None:
        """An input may leave the size of `open_axis` unknown, which is then named "time"."""
        from keras.src.export.export_utils import get_input_signature  # which imports the backend

        if batch_size is not None and max_batch_size is not None:
            raise ValueError("give batch_size or max_batch_size, not both")
        for name, size in ("batch_size", batch_size), ("max_batch_size", max_batch_size):
            if size is not None and operator.index(size) < 1:
                raise ValueError(f"{name} must be at least 1, not {size}")
        self._model, self._labels = model, None
        arguments = get_input_signature(model) if given is None else given
        self._arguments = _checked(arguments, "input", open_axis)
        if not isinstance(self._arguments, list | tuple):
            self._arguments = [self._arguments]

        declared = tree.flatten(_inputs_of(model) if given is None else given)
        fixed = declared[0].shape[0] if declared else None
        self._is_open = max_batch_size is not None
        self._batch = max_batch_size or batch_size or fixed or 1

    def add_labels(self, given: Any) -> None:
        if len(self._arguments) != 1:
            raise ValueError("train=True needs a model whose `call` takes one nest of inputs")
        labels = self._usual_labels() if given is None else given
        self._labels = _checked(labels, "label")

    def _usual_labels(self) -> Any:
        """Like the outputs, but class numbers for a sparse loss, and None for no loss."""
        from keras.src.trainers.compile_utils import CompileLoss

        if not (own := self._model._compile_loss):
            return None
        outputs = backend.compute_output_spec(self._model, self.sample()[0])
        resolved = CompileLoss(own._user_loss, output_names=own.output_names)
        resolved.build(outputs, outputs)
        flat = tree.flatten(outputs)
        places = tree.pack_sequence_as(resolved._y_pred_build_structure, [*range(len(flat))])
        labels = [None] * len(flat)
        for entry in resolved._flat_losses:
            function = getattr(entry.loss, "fn", None)
            is_sparse = getattr(function, "__name__", "") == "sparse_categorical_crossentropy"
            for i in tree.flatten(functools.reduce(operator.getitem, entry.path, places)):
                shape = [*flat[i].shape]
                if is_sparse:
                    del shape[entry.loss._fn_kwargs.get("axis", -1)]
                labels[i] = KerasTensor(shape, "int32" if is_sparse else config.floatx())
        return tree.pack_sequence_as(outputs, labels)

    def sample(self) -> tuple[Any, Any]:
        """A symbolic batch: x and y."""

        def symbolic(spec: Any) -> Any:
            return KerasTensor((self._batch, *spec.shape[1:]), spec.dtype)

        nests = self._arguments[0], self._labels
        return tree.map_structure(symbolic, nests, none_is_leaf=False)

    def placeholders(self, trace: Trace) -> tuple[Any, Any]:
        """The arguments of the model's `call`, and y."""
        batch = keratin.named_size("batch", self._batch) if self._is_open else self._batch

        def make(nest: Any, letter: str) -> Any:
            is_one_of_many = sum(x is not None for x in tree.flatten(nest)) > 1

            def placeholder(path: tuple[Any, ...], spec: Any) -> Tensor:
                own = getattr(spec, "name", None) or ""
                keys = [key for key in path if isinstance(key, str)]
                name = "_".join(keys) or ("" if own.startswith("keras_tensor") else own)
                name = name if name and is_one_of_many else letter
                sizes = [keratin.named_size("time") if n is None else n for n in spec.shape[1:]]
                return trace.placeholder((batch, *sizes), spec.dtype, name)

            leaves = tree.flatten_with_path(nest)
            return tree.pack_sequence_as(
                nest, [None if spec is None else placeholder(path, spec) for path, spec in leaves]
            )

        return make(self._arguments, "x"), make(self._labels, "y")


def _inputs_of(model: Any) -> list[Any]:
    try:
        return model.inputs
    except AttributeError:  # it is a subclass, or a Sequential that has only been called
        return []


def _checked(nest: Any, kind: str, open_axis: int | None = None) -> Any:
    for spec in tree.flatten(nest):
        if spec is None:
            continue
        shape = getattr(spec, "shape", None)
        unknown = {axis for axis, size in enumerate(shape or ()) if size is None}
        if not shape or unknown - {0, open_axis} or getattr(spec, "dtype", None) is None:
            raise ValueError(
                f"an export needs a dtype and all sizes but the batch, and got {spec!r:.200}: "
                f"give {kind}_signature a spec such as keras.InputSpec('float32', (None, 28, 28))"
            )
    return nest
