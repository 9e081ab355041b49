"""keras.ops: linalg. QR, eigenvalues and singular values run on the host."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src import backend, tree

import keratin
from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import host_op, op, sizes
from keras_keratin.src.function import in_graph
from keras_keratin.src.ops import numpy
from keras_keratin.src.ops.numpy.common import axes_of, in_floats
from keras_keratin.src.tensor import Tensor
from keras_keratin.src.trace import current_trace
from keratin import Tensor as Node, kt
from keratin.extend import Array

# Factorizations and linear systems


def _floats(*operands: Node) -> list[Node]:
    if operands[0].ndim < 2:
        raise ValueError(f"Expected input to have rank >= 2, but its shape is {operands[0].shape}")
    dtype = dtypes.result_type(*[x.dtype for x in operands], float)
    return [dtypes.cast(x, dtype) for x in operands]


def _transposed_if(wanted: bool, a: Node) -> Node:
    return numpy.swapaxes(a, -1, -2) if wanted else a


def cholesky(a: Any, upper: bool = False) -> Any:
    """As on JAX, a matrix that has no factor raises in eager mode and gives NaN when compiled."""
    factor = _cholesky(a, upper)
    if not current_trace() and np.isnan(factor.numpy()).any():
        raise ValueError("the matrix is not positive definite")
    return factor


@op
def _cholesky(a: Node, upper: bool) -> Any:
    return _transposed_if(upper, kt.cholesky(*_floats(a)))


@op
def cholesky_inverse(a: Node, upper: bool = False) -> Node:
    factor = _transposed_if(upper, *_floats(a))
    return kt.cholesky_solve(factor, numpy.eye(sizes(a)[-1], dtype=factor.dtype))


@op
def det(a: Node) -> Node:
    return kt.det(*_floats(a))


@op
def slogdet(a: Node) -> tuple[Node, Node]:
    return kt.slogdet(*_floats(a))


@op
def inv(a: Node) -> Node:
    return kt.inv(*_floats(a))


@op
def lu_factor(x: Node) -> tuple[Node, Node]:
    return kt.lu_factor(*_floats(x))


def _solve(solver: Callable[[Node, Node], Node], a: Node, b: Node) -> Node:
    a, b = _floats(a, b)
    if b.ndim == a.ndim - 1 and b.shape == a.shape[:-1]:  # a vector for each matrix
        return kt.squeeze(solver(a, kt.expand_dims(b)), -1)
    return solver(a, b)


@op
def solve(a: Node, b: Node) -> Node:
    return _solve(kt.solve, a, b)


@op
def solve_triangular(a: Node, b: Node, lower: bool = False) -> Node:
    return _solve(functools.partial(kt.solve_triangular, lower=lower), a, b)


# On the host


def _of_matrices(operands: int = 1) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A `host_op` that gets its first `operands` in float64, and rounds its float results once."""

    def decorate(body: Callable[..., Any]) -> Callable[..., Any]:
        on_host = host_op(body)

        @functools.wraps(body)
        def dispatch(*args: Any, **kwargs: Any) -> Any:
            matrices = [backend.ops.convert_to_tensor(x) for x in args[:operands]]
            if matrices[0].ndim < 2:
                raise ValueError(
                    f"Expected input to have rank >= 2, but its shape is {matrices[0].shape}"
                )
            dtype = dtypes.result_type(*[x.dtype for x in matrices], float)
            results = on_host(*[x.astype("float64") for x in matrices], *args[operands:], **kwargs)
            return tree.map_structure(
                lambda x: x.astype(dtype if x.dtype in dtypes.FLOATS else "int32"), results
            )

        return dispatch

    return decorate


@_of_matrices()
def eig(x: Array) -> tuple[Array, ...]:
    """Fails unless the eigenvalues are real."""
    return tuple(np.linalg.eig(x))


@_of_matrices()
def eigh(x: Array) -> tuple[Array, ...]:
    return tuple(np.linalg.eigh((x + x.swapaxes(-1, -2)) / 2))


@_of_matrices()
def qr(x: Array, mode: Any = "reduced") -> tuple[Array, ...]:
    if mode not in ("reduced", "complete"):
        raise ValueError(f"Expected one of {{'reduced', 'complete'}}. Received: mode={mode}")
    return tuple(np.linalg.qr(x, mode))


@_of_matrices()
def svd(x: Array, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if not compute_uv:
        return np.linalg.svd(x, compute_uv=False)
    return tuple(np.linalg.svd(x, full_matrices))


def _noise(x: Any) -> float:
    """Below this share of the largest singular value, one is put down to the rounding of x."""
    x = backend.ops.convert_to_tensor(x)
    return max(x.shape[-2:], default=0) * (2.0**-52 if x.dtype == "float64" else 2.0**-23)


@_of_matrices()
def _pseudo_inverse(x: Array, rcond: Any) -> Array:
    return np.linalg.pinv(x, rcond)


def pinv(x: Any, rcond: Any = None) -> Any:
    return _pseudo_inverse(x, 10 * _noise(x) if rcond is None else rcond)


@_of_matrices(2)
def _least_squares(a: Array, b: Array, rcond: Any) -> Array:
    return np.linalg.lstsq(a, b, rcond)[0]


def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    return _least_squares(a, b, _noise(a) if rcond is None else rcond)


def matrix_rank(x: Any, tol: Any = None) -> Any:
    values = svd(x, compute_uv=False)
    limit = values[..., :1] * _noise(x) if tol is None else numpy.expand_dims(tol, -1)
    return numpy.sum(values > limit, -1)


def matrix_power(a: Any, n: int) -> Any:
    return _power(inv(a), -n) if n < 0 else _power(a, n)


@op
def _power(a: Node, n: int) -> Node:
    if n == 0:
        return kt.broadcast_to(numpy.eye(sizes(a)[-1], dtype=a.dtype), a.dims)
    if n == 1:
        return a
    root = _power(a, n // 2)
    square = dtypes.cast(numpy.matmul(root, root), a.dtype)
    return dtypes.cast(numpy.matmul(square, a), a.dtype) if n % 2 else square


# Norms


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = backend.ops.convert_to_tensor(x)
    axes = axes_of(axis, x.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        if isinstance(ord, str):
            raise ValueError(f"Invalid `ord` argument for vector norm: {ord!r}")
        return _vector_norm(x, 2 if ord is None else ord, axes, keepdims)
    if len(axes) != 2:
        raise ValueError(f"a norm is over one axis or two, but got axis={axis} for {x.shape}")
    if ord in (None, "fro"):
        return _vector_norm(x, 2, axes, keepdims)
    if ord in ("nuc", 2, -2):
        lengths = svd(numpy.moveaxis(x, axes, [-2, -1]), compute_uv=False)
        result = (numpy.sum if ord == "nuc" else numpy.max if ord > 0 else numpy.min)(lengths, -1)
        return numpy.expand_dims(result, axes) if keepdims else result
    if ord not in (1, -1, math.inf, -math.inf):
        raise ValueError(f"Invalid `ord` argument for matrix norm: {ord!r}")
    lengths = _vector_norm(x, 1, axes[0] if abs(ord) == 1 else axes[1], True)
    return (numpy.max if ord > 0 else numpy.min)(lengths, axes, keepdims)


@op
def _vector_norm(x: Node, power: float, axes: Any, keepdims: bool) -> Node:
    def formula(x: Node) -> Node:
        if power == 2:
            return numpy.sqrt(numpy.sum(x * x, axes, keepdims))
        if math.isinf(power):
            return (numpy.max if power > 0 else numpy.min)(numpy.abs(x), axes, keepdims)
        if power == 0:
            return numpy.sum(dtypes.cast(x != 0, x.dtype), axes, keepdims)
        return numpy.sum(numpy.abs(x) ** power, axes, keepdims) ** (1 / power)

    return in_floats(formula, x)


@in_graph
def jvp(fun: Callable[..., Any], primals: Any, tangents: Any, has_aux: bool = False) -> Any:
    trace = current_trace()
    assert trace

    def nodes(nest: Any) -> list[Node]:
        return [trace.node(backend.ops.convert_to_tensor(x)) for x in tree.flatten(nest)]

    def packed(nest: Any, leaves: list[Node]) -> Any:
        return tree.pack_sequence_as(nest, [Tensor(x, trace.origin) for x in leaves])

    inputs = [keratin.identity(x) for x in nodes(primals)]
    directions = [dtypes.cast(t, x.dtype) for t, x in zip(nodes(tangents), inputs, strict=True)]
    result = fun(*packed(primals, inputs))
    result, *aux = result if has_aux else (result,)
    outputs = nodes(result)
    pairs = zip(keratin.jvp(outputs, inputs, directions), outputs, strict=True)
    changes = [keratin.zeros_like(y) if found is None else found for found, y in pairs]
    return result, packed(result, changes), *aux
