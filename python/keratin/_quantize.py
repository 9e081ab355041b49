"""Numbers that are kept as small integers: x = (q - zero_point) * scale."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from keratin import _arrays
from keratin._call import call, op
from keratin._function import Function, functions_of, values_for
from keratin._tensor import Tensor, TensorLike


@op
def quantize(
    x: TensorLike,
    scale: TensorLike,
    zero_point: TensorLike | None = None,
    axis: int = -1,
    block_size: int | None = None,
    bits: int | None = None,
    dtype: Any = None,
) -> Tensor: ...
@op
def dequantize(
    q: TensorLike,
    scale: TensorLike,
    zero_point: TensorLike | None = None,
    axis: int = -1,
    block_size: int | None = None,
) -> Tensor: ...
@op
def fake_quantize(
    x: TensorLike,
    scale: TensorLike,
    zero_point: TensorLike | None = None,
    axis: int = -1,
    block_size: int | None = None,
    bits: int | None = None,
    dtype: Any = None,
) -> Tensor: ...
@op
def straight_through(value: TensorLike, smooth: TensorLike) -> Tensor: ...
@op
def pack_bits(x: TensorLike, bits: int = 4) -> Tensor: ...
@op
def unpack_bits(bytes: TensorLike, bits: int = 4) -> Tensor: ...
@op
def quantized_matmul(
    x: TensorLike,
    codes: TensorLike,
    scales: TensorLike,
    zero_points: TensorLike | None = None,
    quantize_input: bool = False,
) -> Tensor: ...


class Quantized(NamedTuple):
    """A quantized function. Each error is that of the worst element, and the relative one."""

    function: Function
    bytes_before: int
    bytes_after: int
    errors: list[tuple[float, float]]


def _buffers(function: Function, samples: Any) -> list[Any]:
    if samples is None:
        return []
    pairs = zip(function._inputs, values_for(function.inputs, samples), strict=True)
    arrays = [(x, _arrays.dense(value, x.dtype)) for x, value in pairs]
    return [
        (x.dtype, array.ndim, array.shape, array)
        for x, array in arrays
        if x is not function.graph.phase_tensor
    ]


def quantize_graph(
    function: Function,
    format: str,
    *,
    calibration: Any = None,
    inputs: Any = None,
    keep: Sequence[Tensor] = (),
    group_size: int | None = None,
) -> Quantized:
    """A copy of a function with its frozen weights as "int8", "int4", "f16" or "bf16".

    A variable is frozen unless it is in `keep`, or a function of the session writes it. Samples are
    given as the function's inputs are, with any number of examples. Those of `calibration` give
    int8 activations their ranges, and those of `inputs` measure the errors. If the function has
    `fast_math`, products with int4 matrices round their inputs to 8 bits.
    """
    graph = function.graph
    calibration, inputs = _buffers(function, calibration), _buffers(function, inputs)
    with graph.use():
        name = function._declare(function.name, function.training)
        report = call(
            "quantize_graph",
            format,
            function=name,
            keep=keep,
            group_size=group_size,
            fast_math=function.fast_math,
            calibration=calibration,
            calibration_count=len(calibration),
            inputs=inputs,
            input_count=len(inputs),
            data_max=function.data_max,
            graph=graph,
        )
        *_, info = functions_of(graph)
        narrow = function._with_body(info)
    errors = [
        (e.largest, e.relative) for e in (report.errors[i] for i in range(report.error_count))
    ]
    return Quantized(narrow, report.bytes_before, report.bytes_after, errors)
