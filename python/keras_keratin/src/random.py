"""keras.random, on libkeratin's stateless ops. The key is the state of a seed generator."""

from collections.abc import Callable, Sequence
from typing import Any

from keras.src.random.seed_generator import (
    SeedGenerator as SeedGenerator,
    draw_seed as draw_seed,
    make_default_seed as make_default_seed,
)

import keratin
from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.tensor import Tensor
from keratin import Tensor as Node, kt

Shape = Sequence[Any]


def seed_dtype() -> str:
    return "uint32"


def key_of(seed: Any) -> Any:
    return seed if isinstance(seed, Tensor) else draw_seed(seed)


def _working_dtype(dtype: str) -> str:
    return dtype if dtype == "float64" else "float32"


def normal(
    shape: Shape, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Node:
    return _scaled(
        kt.stateless_random_normal, key_of(seed), shape, mean, stddev, dtypes.checked(dtype)
    )


def truncated_normal(
    shape: Shape, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Node:
    return _scaled(
        kt.stateless_truncated_normal, key_of(seed), shape, mean, stddev, dtypes.checked(dtype)
    )


@op
def _scaled(
    draw: Callable[..., Node], key: Node, shape: Shape, mean: Node, stddev: Node, dtype: str
) -> Node:
    if dtype not in dtypes.FLOATS:
        raise ValueError(f"a normal distribution needs a float dtype, not {dtype}")
    wide = _working_dtype(dtype)
    z = draw(key, shape, dtype=wide)
    return dtypes.cast(z * dtypes.cast(stddev, wide) + dtypes.cast(mean, wide), dtype)


def uniform(
    shape: Shape, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Node:
    return _uniform(key_of(seed), shape, minval, maxval, dtypes.checked(dtype))


@op
def _uniform(key: Node, shape: Shape, minval: Node, maxval: Node, dtype: str) -> Node:
    wide = _working_dtype(dtype)
    low, high = dtypes.cast(minval, wide), dtypes.cast(maxval, wide)
    share = kt.stateless_random_uniform(key, shape, dtype=wide)
    x = dtypes.cast(low + share * (high - low), dtype)
    # What rounds up to the limit makes up for the half step that the lowest value lacks.
    return kt.where(x < dtypes.cast(high, dtype), x, dtypes.cast(low, dtype))


def randint(shape: Shape, minval: Any, maxval: Any, dtype: Any = "int32", seed: Any = None) -> Node:
    return _randint(key_of(seed), shape, minval, maxval, dtypes.checked(dtype or "int32"))


@op
def _randint(key: Node, shape: Shape, minval: Node, maxval: Node, dtype: str) -> Node:
    low, high = dtypes.cast(minval, "int64"), dtypes.cast(maxval, "int64")
    count = dtypes.cast(kt.where(low < high, high - low, 1), "uint64")
    offset = kt.prim_rem(kt.stateless_random_bits(key, shape), count)
    return dtypes.cast(low + dtypes.cast(offset, "int64"), dtype)


def categorical(logits: Any, num_samples: int, dtype: Any = "int32", seed: Any = None) -> Node:
    return _categorical(key_of(seed), logits, num_samples, dtypes.checked(dtype or "int32"))


@op
def _categorical(key: Node, logits: Node, num_samples: int, dtype: str) -> Node:
    return kt.stateless_random_categorical(key, logits, num_samples, dtype=dtype)


def dropout(inputs: Any, rate: Any, noise_shape: Shape | None = None, seed: Any = None) -> Any:
    if isinstance(rate, int | float):
        return inputs if rate == 0 else _dropout(key_of(seed), inputs, rate, noise_shape)
    return _dropout_by_tensor(key_of(seed), inputs, rate, noise_shape)


@op
def _dropout(key: Node, x: Node, rate: float, noise_shape: Shape | None) -> Node:
    [x] = dtypes.promote(x, at_least=float)
    if rate == 1:
        return keratin.zeros_like(x)
    return kt.stateless_dropout(key, x, rate, noise_shape=_mask_shape(x, noise_shape))


@op
def _dropout_by_tensor(key: Node, x: Node, rate: Node, noise_shape: Shape | None) -> Node:
    [x] = dtypes.promote(x, at_least=float)
    rate = dtypes.cast(rate, _working_dtype(x.dtype))
    draws = kt.stateless_random_uniform(key, _mask_shape(x, noise_shape), dtype=rate.dtype)
    kept = dtypes.cast(x, rate.dtype) / kt.where(rate < 1, 1 - rate, 1)
    return dtypes.cast(kt.where(draws < rate, 0, kept), x.dtype)


def _mask_shape(x: Node, noise_shape: Shape | None) -> Shape:
    if noise_shape is None:
        return sizes(x)
    return [sizes(x)[axis] if n is None else n for axis, n in enumerate(noise_shape)]


def shuffle(x: Any, axis: int = 0, seed: Any = None) -> Node:
    """Each line along the axis gets an order of its own."""
    return _shuffle(key_of(seed), x, axis)


@op
def _shuffle(key: Node, x: Node, axis: int) -> Node:
    return kt.stateless_random_shuffle(key, x, axis=axis, independent=True)


def gamma(shape: Shape, alpha: Any, dtype: Any = None, seed: Any = None) -> Node:
    return _gamma(key_of(seed), shape, alpha, dtypes.checked(dtype))


@op
def _gamma(key: Node, shape: Shape, alpha: Node, dtype: str) -> Node:
    return dtypes.cast(kt.stateless_random_gamma(key, shape, _exact(alpha), dtype="float64"), dtype)


def beta(shape: Shape, alpha: Any, beta: Any, dtype: Any = None, seed: Any = None) -> Node:
    return _beta(key_of(seed), shape, alpha, beta, dtypes.checked(dtype))


@op
def _beta(key: Node, shape: Shape, alpha: Node, beta: Node, dtype: str) -> Node:
    draws = kt.stateless_random_beta(key, shape, _exact(alpha), _exact(beta), dtype="float64")
    return dtypes.cast(draws, dtype)


def binomial(
    shape: Shape, counts: Any, probabilities: Any, dtype: Any = None, seed: Any = None
) -> Node:
    return _binomial(key_of(seed), shape, counts, probabilities, dtypes.checked(dtype))


@op
def _binomial(key: Node, shape: Shape, counts: Node, probabilities: Node, dtype: str) -> Node:
    draws = kt.stateless_random_binomial(
        key, shape, counts=_exact(counts), probabilities=_exact(probabilities), dtype="float64"
    )
    return dtypes.cast(draws, dtype)


def _exact(parameter: Node) -> Node:
    """A Python number would otherwise be rounded to floatx."""
    return dtypes.cast(parameter, "float64")
