"""What `y` is in the export of a model that has no label_signature."""

import functools
import math
import operator
from typing import Any, NamedTuple

from keras.src import backend, tree
from keras.src.backend import config
from keras.src.backend.common.keras_tensor import KerasTensor

from keras_keratin.src.signature import Input, OpenSize, is_spec


class UsualLabels(NamedTuple):
    """Like the outputs, but class numbers for a sparse loss, and None where there is no loss."""

    specs: Any
    axes: list[list[int]]  # for each output, those that its label has

    @classmethod
    def of(cls, model: Any, x: Any) -> "UsualLabels":
        from keras.src.trainers.compile_utils import CompileLoss  # which imports the backend

        if not (own := model._compile_loss):
            return cls(None, [])
        outputs = backend.compute_output_spec(model, x)
        resolved = CompileLoss(own._user_loss, output_names=own.output_names)
        resolved.build(outputs, outputs)
        flat = tree.flatten(outputs)
        places = tree.pack_sequence_as(resolved._y_pred_build_structure, [*range(len(flat))])
        labels, axes = [None] * len(flat), [list[int]() for _ in flat]
        for entry in resolved._flat_losses:
            function = getattr(entry.loss, "fn", None)
            is_sparse = getattr(function, "__name__", "") == "sparse_categorical_crossentropy"
            for i in tree.flatten(functools.reduce(operator.getitem, entry.path, places)):
                axes[i] = [*range(len(flat[i].shape))]
                if is_sparse:
                    del axes[i][entry.loss._fn_kwargs.get("axis", -1)]
                shape = [flat[i].shape[axis] for axis in axes[i]]
                labels[i] = KerasTensor(shape, "int32" if is_sparse else config.floatx())
        return cls(tree.pack_sequence_as(outputs, labels), axes)


def differ_from_usual(model: Any, x: Any, y: Any) -> bool:
    """Whether a step or a loss of the model's own was fitted to labels unlike the usual ones."""

    def counts(nest: Any) -> list[int]:
        return [math.prod(spec.shape) for spec in tree.flatten(nest) if spec is not None]

    if not overrides(model, "train_step", "compute_loss"):
        return False
    return counts(y) != counts(UsualLabels.of(model, x).specs)


def overrides(model: Any, *methods: str) -> bool:
    homes = [getattr(getattr(model, name), "__module__", "").split(".")[0] for name in methods]
    return any(home not in ("keras", "keras_keratin") for home in homes)


def with_open_sizes(fitted: Any, fitted_x: Any, x: Any) -> Any:
    """A fitted label is open along an axis where it was as long as an input that is open."""
    opened = {
        (axis, number): size
        for spec, each in zip(tree.flatten(fitted_x), tree.flatten(x), strict=False)
        if is_spec(spec) and isinstance(each, Input)
        for axis, (number, size) in enumerate(zip(spec.shape, each.shape, strict=False))
        if isinstance(size, OpenSize)
    }

    def reopen(spec: Any) -> Any:
        shape = tuple(opened.get(place, place[1]) for place in enumerate(spec.shape))
        return Input("", spec.dtype, shape)

    return tree.map_structure(reopen, fitted, none_is_leaf=False)
