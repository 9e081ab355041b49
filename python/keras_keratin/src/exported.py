"""The functions that an export declares: a model's steps, or functions of the user's own."""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from keras.src import backend, tree
from keras.src.backend.common.keras_tensor import KerasTensor
from keras.src.trainers.data_adapters.data_adapter_utils import (
    pack_x_y_sample_weight,
    unpack_x_y_sample_weight,
)

from keras_keratin.src import labels
from keras_keratin.src.dispatch import sizes as sizes_of
from keras_keratin.src.signature import (
    ENDLESS,
    Input,
    Placeholders,
    Sizes,
    map_inputs,
    model_signature,
    named,
    open_sizes,
)
from keras_keratin.src.streaming import Streaming
from keras_keratin.src.trace import Trace, tracing
from keratin import Tensor as Node


def is_model(x: Any) -> bool:
    return hasattr(type(x), "predict_step")


def _as_arguments(signature: Any) -> list[Any]:
    return [*signature] if isinstance(signature, list | tuple) else [signature]


def _nodes(trace: Trace, nest: Any) -> list[Node]:
    leaves = [x for x in tree.flatten(nest) if x is not None]
    return [trace.node(backend.ops.convert_to_tensor(x)) for x in leaves]


def _parameters(trace: Trace, nest: Any) -> list[Node]:
    return [trace.node(x) for x in tree.flatten(nest) if backend.ops.is_tensor(x)]


class _Exported:
    """`declare` may be called for several traces, and gives each the same functions."""

    owner: Any  # the layer that names the variables, or None

    def __init__(self) -> None:
        self._left_out: set[str] = set()

    def _try(self, trace: Trace, name: str, declare: Callable[[], None]) -> None:
        """For a function that nobody asked for, which should not stand in the way of the others."""
        if name in self._left_out:
            return
        try:
            declare()
        except Exception as error:
            warnings.warn(f"the export has no function '{name}': {error}", stacklevel=2)
            self._left_out.add(name)
            trace.forget_assignments([*trace.assigned.values()])

    def _declare_reset(self, trace: Trace) -> None:
        def declare() -> None:
            in_use = {id(variable) for variable in trace.variables()}
            for layer in self.owner._flatten_layers():
                if hasattr(layer, "reset_state") and getattr(layer, "stateful", True):
                    layer.reset_state()
            trace.forget_assignments([x for key, x in trace.assigned.items() if key not in in_use])
            if trace.values:
                trace.finish("reset", [], [])

        if self.owner is not None:
            self._try(trace, "reset", declare)


class Functions(_Exported):
    """Each of `signatures` and `states` is by the names of the functions."""

    def __init__(
        self,
        bodies: Mapping[str, Callable[..., Any]],
        signatures: Mapping[str, Any],
        states: Mapping[str, int],
        sizes: Sizes,
        owner: Any,
    ) -> None:
        super().__init__()
        for name in {*signatures, *states} - {*bodies}:
            raise ValueError(f"there is no function '{name}' among {[*bodies]}")
        self._bodies, self._states = bodies, states
        self._arguments = {
            name: sizes.arguments(_named_arguments(name, body, signatures.get(name)))
            for name, body in bodies.items()
        }
        layers = [x for x in map(_layer_of, bodies.values()) if x is not None]
        self.owner = layers[0] if owner is None and layers else owner

    def declare(self, trace: Trace) -> None:
        placeholders = Placeholders(trace)
        for name, body in self._bodies.items():
            arguments = placeholders(self._arguments[name])
            try:
                outputs = _nodes(trace, body(*arguments))
            finally:
                for layer in self.owner, _layer_of(body):
                    if layer is not None:
                        layer._clear_losses()  # they would have no values
            inputs = _parameters(trace, arguments)
            trace.finish(name, inputs, outputs, states=self._states.get(name, 0))
        if "reset" not in self._bodies:
            self._declare_reset(trace)


def _layer_of(body: Any) -> Any:
    """The layer that `body` is, or is a method of."""
    inner = inspect.unwrap(body)
    layer = getattr(inner, "__self__", inner)
    return layer if hasattr(layer, "_flatten_layers") else None


def _named_arguments(name: str, body: Any, signature: Any) -> list[Any]:
    """They are named after the parameters of a function, and as in any export for a layer."""
    if not callable(body):
        raise TypeError(f"export takes a model, a function or a dict of them, not {body!r:.200}")
    inner = inspect.unwrap(body)
    if signature is None and not is_model(inner):
        raise ValueError(
            f"the function '{name}' needs an input_signature, with a spec for each argument"
        )
    arguments = model_signature(inner) if signature is None else _as_arguments(signature)
    if _layer_of(body) is inner:
        return named(arguments, "x")
    names = [x.name for x in inspect.signature(body).parameters.values()]
    names += [f"x_{i}" for i in range(len(names), len(arguments))]
    return [named(nest, letter) for nest, letter in zip(arguments, names, strict=False)]


class Steps(_Exported):
    """A model's predict and reset, and after `add_training` its train and evaluate."""

    def __init__(
        self, model: Any, signature: Any, sizes: Sizes, stream: Streaming | None, train: bool
    ) -> None:
        super().__init__()
        self.owner = self._model = model
        self._sizes, self._stream, self._trains = sizes, stream, False
        # A GAN or a VAE may be no more than its train_step.
        self._predicts = not train or type(model).call.__qualname__ != "Model.call"
        self._fitted = getattr(model.train_function, "batch_spec", None)
        if signature is None and not self._predicts and self._fitted is not None:
            signature = [tree.map_structure(_any_batch, unpack_x_y_sample_weight(self._fitted)[0])]
        specs = model_signature(model) if signature is None else _as_arguments(signature)
        stream_axis = stream.axis if stream and not train else None
        self._arguments = sizes.arguments(named(specs, "x"), stream_axis)

    def add_training(self, label_signature: Any, weight_signature: Any) -> None:
        if len(self._arguments) != 1:
            raise ValueError("train=True needs a model whose `call` takes one nest of inputs")
        model, x = self._model, self._arguments[0]
        if label_signature is None and self._fitted is not None:
            fitted_x, *targets = unpack_x_y_sample_weight(self._fitted)
            if labels.differ_from_usual(model, fitted_x, targets[0]):
                label_signature, weights = labels.with_open_sizes(targets, fitted_x, x)
                weight_signature = weights if weight_signature is None else weight_signature

        self._trains, self._usual = True, None
        sample = map_inputs(Input.sample, x)
        if label_signature is None:
            self._usual = labels.UsualLabels.of(model, sample)
            label_signature = self._usual.specs
        self._labels = self._sizes.targets(named(label_signature, "y"), "label")
        self._weights = self._sizes.targets(
            named(weight_signature, "sample_weight"), "sample_weight"
        )
        self._sample = map_inputs(Input.sample, (x, self._labels, self._weights))
        with _without_metrics(model), self._hinting():
            model._symbolic_build(data_batch=self._sample)

    def declare(self, trace: Trace) -> None:
        model, placeholders = self._model, Placeholders(trace)
        arguments = placeholders(self._arguments)
        try:
            outputs = self._declare_predict(trace, arguments) if self._predicts else []
            if self._trains:
                y = self._label_placeholders(trace, placeholders, outputs)
                batch = arguments[0], y, placeholders(self._weights)
                self._declare_train(trace, batch)
                if model._compile_loss or model.losses or _evaluates_itself(model):
                    self._try(trace, "evaluate", functools.partial(self._evaluate, trace, batch))
            self._declare_reset(trace)
        finally:
            model._clear_losses()

    def _label_placeholders(self, trace: Trace, placeholders: Placeholders, outputs: Any) -> Any:
        """The usual labels have the very sizes of their outputs, which may be open."""
        if not (self._usual and self._usual.axes and open_sizes(tree.flatten(self._arguments))):
            return placeholders(self._labels)
        flat, all_axes = tree.flatten(self._labels), self._usual.axes
        if len(outputs) != len(all_axes) or labels.overrides(self._model, "predict_step"):
            x = placeholders(self._arguments[0])
            outputs = _nodes(trace, self._model._forward(x, training=False))
            trace.forget_assignments([*trace.assigned.values()])
        made = [
            label and trace.placeholder([sizes_of(like)[i] for i in axes], label.dtype, label.name)
            for label, like, axes in zip(flat, outputs, all_axes, strict=True)
        ]
        return tree.pack_sequence_as(self._labels, made)

    def _finish(
        self, trace: Trace, name: str, inputs: Any, outputs: list[Node], **options: Any
    ) -> None:
        for metric in self._model.metrics:
            trace.forget_assignments(metric.variables)
        trace.finish(name, _parameters(trace, inputs), outputs, **options)

    def _declare_predict(self, trace: Trace, arguments: list[Any]) -> list[Node]:
        if len(arguments) == 1:
            outputs = _nodes(trace, self._model.predict_step((arguments[0],)))
        else:
            outputs = _nodes(trace, self._model(*arguments, training=False))
        if self._stream:
            self._stream.declare(_parameters(trace, arguments), outputs)
        if ENDLESS in open_sizes(tree.flatten(self._arguments)):
            trace.forget_assignments([*trace.assigned.values()])
        else:
            self._finish(trace, "predict", arguments, outputs)
        return outputs

    def _declare_train(self, trace: Trace, batch: tuple[Any, Any, Any]) -> None:
        with _without_metrics(self._model), self._hinting():
            self._model.reset_metrics()
            logs = self._model.train_step(pack_x_y_sample_weight(*batch))
            self._finish(trace, "train", batch, _nodes(trace, logs.get("loss", logs)))

    def _evaluate(self, trace: Trace, batch: tuple[Any, Any, Any]) -> None:
        with tracing(None):
            self._model._symbolic_build(data_batch=self._sample)
        self._model.reset_metrics()
        logs = self._model.test_step(pack_x_y_sample_weight(*batch))
        in_order = sorted(logs, key=lambda name: (name != "loss", name))
        outputs = [(name, node) for name in in_order for node in _nodes(trace, logs[name])]
        names, nodes = zip(*outputs, strict=True)
        self._finish(trace, "evaluate", batch, [*nodes], output_names=names)

    @contextlib.contextmanager
    def _hinting(self) -> Iterator[None]:
        """A step that wants labels fails in its own way when it gets none."""
        try:
            yield
        except Exception as error:
            if self._labels is not None:
                raise
            raise ValueError(
                "the training step failed without labels. If it takes some, fit the model first, "
                f"or give label_signature a spec such as keras.InputSpec('int32', (None,)): {error}"
            ) from error


def _any_batch(spec: Any) -> Any:
    return None if spec is None else KerasTensor((None, *spec.shape[1:]), spec.dtype)


def _evaluates_itself(model: Any) -> bool:
    return labels.overrides(model, "test_step", "compute_loss")


@contextlib.contextmanager
def _without_metrics(model: Any) -> Iterator[None]:
    """Hides the metrics that were given to `compile`, which a training step would not report."""
    attributes = vars(model)
    metrics, attributes["_compile_metrics"] = attributes["_compile_metrics"], None
    try:
        yield
    finally:
        attributes["_compile_metrics"] = metrics
