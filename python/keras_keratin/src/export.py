"""Writing a model, or functions of Keras's tensors, as an object file."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import keratin
from keras_keratin.src import checkpoint
from keras_keratin.src.exported import Functions, Steps, is_model
from keras_keratin.src.signature import Sizes
from keras_keratin.src.streaming import Streaming
from keras_keratin.src.trace import Trace, tracing


def export(
    model: Any,
    path: str | os.PathLike[str],
    *,
    batch_size: int | None = None,
    max_batch_size: int | None = None,
    train: bool = False,
    input_signature: Any = None,
    label_signature: Any = None,
    verbose: bool | None = None,
    sample_weight_signature: Any = None,
    states: int | Mapping[str, int] | None = None,
    owner: Any = None,
    block_size: int | None = None,
    max_block_size: int | None = None,
    time_axis: int = 1,
    **options: Any,
) -> None:
    """Writes PATH.o and PATH.h, and the graph that they came from as PATH.ktg and PATH.safetensors.

    The object has NAME_predict, and NAME_reset if a layer is stateful. With `train` it also has
    NAME_train, a step of the compiled model's `train_step` that gives the loss, and NAME_evaluate,
    which gives the loss and the metrics. The batch is `batch_size`, or open up to `max_batch_size`,
    or else the one that the inputs have, or else 1. The signatures are for where the shapes and
    dtypes of `x` and `y` do not follow from the model, and to take sample weights. `options` are
    those of `keratin.emit_object`, such as `with_runtime`, `target`, `cpu` and `check_finite`.
    Among them, `maxima={"x_1": 64}` leaves axis 1 of the input `x` open, up to 64.

    With `block_size` or `max_block_size`, a causal model also gets NAME_stream, which takes so many
    steps of `time_axis` a call. Its sequences are the inputs that are as long there as the first.
    If that length is unknown, the object has this function alone.

    In place of a model it takes a function of tensors, or a dict of them by their names in C. Then
    `input_signature` and `states` are dicts too. The last `states` outputs of a function are the
    next values of its last inputs. Variables are named as in an export of the layer `owner`.
    """
    sizes = Sizes(batch_size, max_batch_size, options)
    stream = Streaming.of(block_size, max_block_size, time_axis)
    if not train and sample_weight_signature is not None:
        raise ValueError("sample_weight_signature goes with train=True")
    exported: Steps | Functions
    if is_model(model):
        if states is not None or owner is not None:
            raise ValueError("`states` and `owner` go with functions, not with a model")
        if train and not (model.compiled and model.optimizer):
            raise ValueError("train=True needs a model that is compiled, with an optimizer")
        exported = Steps(model, input_signature, sizes, stream, train)
        if train:
            exported.add_training(label_signature, sample_weight_signature)
    elif train or label_signature is not None:
        raise ValueError("`train` and `label_signature` go with a model, not with functions")
    elif stream:
        raise ValueError("`block_size` and `max_block_size` go with a model, not with functions")
    else:
        exported = Functions(*_by_name(model, input_signature, states), sizes, owner)
    sizes.require_batch()

    trace = _traced(exported)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tracing(trace):
        keratin.emit_object(path, **options)
        keratin.save_graph(f"{os.fspath(path)}.ktg")
    if verbose:
        print(f"Saved {os.fspath(path)}.o, .h, .ktg and .safetensors")


def _by_name(functions: Any, signatures: Any, states: Any) -> tuple[Any, Any, Any]:
    if not isinstance(functions, Mapping):
        name = getattr(functions, "__name__", "")
        name = name if name.isidentifier() else "call"
        return {name: functions}, {name: signatures}, {name: states or 0}
    if not all(given is None or isinstance(given, Mapping) for given in (signatures, states)):
        raise ValueError("for a dict of functions, input_signature and states are dicts as well")
    return functions, signatures or {}, states or {}


def _traced(exported: Steps | Functions) -> Trace:
    # Variables are named outside every scope, so a first trace has to find those in use.
    rehearsal, trace = Trace(), Trace()
    with tracing(rehearsal):
        exported.declare(rehearsal)
    for name, variable in checkpoint.exported_names(exported.owner, rehearsal.variables()):
        trace.declare(variable, name)
    with tracing(trace):
        exported.declare(trace)
    return trace


def with_keratin_format(own_export: Callable[..., Any]) -> Callable[..., Any]:
    """Model.export, which also takes format="keratin"."""

    @functools.wraps(own_export)
    def extended(
        self: Any, filepath: Any, format: str = "tf_saved_model", *args: Any, **options: Any
    ) -> Any:
        if format != "keratin":
            return own_export(self, filepath, format, *args, **options)
        named = dict(zip(("verbose", "input_signature"), args, strict=False))
        return export(self, filepath, **named, **options)

    return extended


class SavedModelExportArchive:
    """Keras asks every backend for this class, but a SavedModel needs TensorFlow's graph."""

    def __init__(self) -> None:
        raise NotImplementedError(
            "`export_saved_model` only currently supports the tensorflow, jax and torch backends. "
            'For an object file, use model.export(path, format="keratin")'
        )
