"""Writing a model as an object file."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from keras.src import backend, tree

import keratin
from keras_keratin.src import checkpoint
from keras_keratin.src.signature import Signature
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
    **options: Any,
) -> None:
    """Writes PATH.o and PATH.h, and the graph that they came from as PATH.ktg and PATH.safetensors.

    The object has NAME_predict, and with `train` also NAME_train, a step of the compiled model's
    `train_step` that gives the loss. The batch is `batch_size`, or open up to `max_batch_size`, or
    else the one that the inputs have, or else 1. The signatures are for where the shapes and dtypes
    of `x` and `y` do not follow from the model. `options` are those of `keratin.emit_object`, such
    as `with_runtime`, `target`, `cpu` and `fast_math`.

    With the option `block_size` or `max_block_size`, a causal model also gets NAME_stream, which
    takes so many steps of `time_axis` (default: 1) a call. Its sequences are the inputs that are as
    long there as the first. If that length is unknown, the object has this function alone.
    """
    if train and not (model.compiled and model.optimizer):
        raise ValueError("train=True needs a model that is compiled, with an optimizer")
    stream = Streaming.take_from(options)
    open_axis = stream.axis if stream and not train else None
    signature = Signature(model, batch_size, max_batch_size, input_signature, open_axis)
    with _without_metrics(model):
        if train:
            signature.add_labels(label_signature)
            model._symbolic_build(data_batch=signature.sample())
        # Variables are named outside every scope, so a first trace has to find those in use.
        rehearsal, trace = Trace(), Trace()
        _add_functions(rehearsal, model, signature, train, stream)
        names = {id(x): name for name, x in checkpoint.named_variables(model).items()}
        for variable in rehearsal.variables():
            trace.declare(variable, names.get(id(variable), checkpoint.UNOWNED + variable.name))
        _add_functions(trace, model, signature, train, stream)

    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tracing(trace):
        keratin.emit_object(path, **options)
        keratin.save_graph(f"{os.fspath(path)}.ktg")
    if verbose:
        print(f"Saved {os.fspath(path)}.o, .h, .ktg and .safetensors")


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


def _add_functions(
    trace: Trace, model: Any, signature: Signature, train: bool, stream: Streaming | None
) -> None:
    def add(name: str, inputs: Any, outputs: Any) -> None:
        for metric in model.metrics:
            trace.forget_assignments(metric.variables)
        nodes = [
            [
                trace.node(backend.ops.convert_to_tensor(x))
                for x in tree.flatten(nest)
                if x is not None
            ]
            for nest in (inputs, outputs)
        ]
        if stream and name == "predict":
            stream.declare(*nodes)
            if stream.is_endless(nodes[0]):
                return
        trace.finish(name, *nodes)

    with tracing(trace):
        arguments, y = signature.placeholders(trace)
        try:
            if len(arguments) == 1:
                add("predict", arguments, model.predict_step((arguments[0],)))
            else:
                add("predict", arguments, model(*arguments, training=False))
            if train:
                model.reset_metrics()
                logs = model.train_step((arguments[0],) if y is None else (arguments[0], y))
                add("train", (arguments, y), logs.get("loss", logs))
        finally:
            model._clear_losses()


@contextlib.contextmanager
def _without_metrics(model: Any) -> Iterator[None]:
    """Hides the metrics that were given to `compile`, which the object would not report."""
    attributes = vars(model)
    metrics, attributes["_compile_metrics"] = attributes["_compile_metrics"], None
    try:
        yield
    finally:
        attributes["_compile_metrics"] = metrics


class SavedModelExportArchive:
    """Keras asks every backend for this class, but a SavedModel needs TensorFlow's graph."""

    def __init__(self) -> None:
        raise NotImplementedError(
            "`export_saved_model` only currently supports the tensorflow, jax and torch backends. "
            'For an object file, use model.export(path, format="keratin")'
        )
