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
    """Counts the classes that end below a uniform point."""
    ends = kt.cumsum(kt.softmax(dtypes.cast(logits, "float64")), axis=-1)
    shares = kt.stateless_random_uniform(key, (sizes(logits)[0], num_samples), dtype="float64")
    is_below = ends[:, None, :-1] <= (shares * ends[:, -1:])[..., None]
    return dtypes.cast(kt.sum(dtypes.cast(is_below, "int32"), axis=-1), dtype)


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
    order = kt.argsort(kt.stateless_random_bits(key, sizes(x)), axis=axis)
    return kt.take_along_axis(x, order, axis)


# The rest loop until every element has its value.


def gamma(shape: Shape, alpha: Any, dtype: Any = None, seed: Any = None) -> Node:
    return _gamma(key_of(seed), shape, alpha, dtypes.checked(dtype))


@op
def _gamma(key: Node, shape: Shape, alpha: Node, dtype: str) -> Node:
    return dtypes.cast(kt.exp(_log_gamma(key, _parameter(alpha, shape))), dtype)


def beta(shape: Shape, alpha: Any, beta: Any, dtype: Any = None, seed: Any = None) -> Node:
    return _beta(key_of(seed), shape, alpha, beta, dtypes.checked(dtype))


@op
def _beta(key: Node, shape: Shape, alpha: Node, beta: Node, dtype: str) -> Node:
    return dtypes.cast(_draw_beta(key, _parameter(alpha, shape), _parameter(beta, shape)), dtype)


def binomial(
    shape: Shape, counts: Any, probabilities: Any, dtype: Any = None, seed: Any = None
) -> Node:
    return _binomial(key_of(seed), shape, counts, probabilities, dtypes.checked(dtype))


@op
def _binomial(key: Node, shape: Shape, counts: Node, probabilities: Node, dtype: str) -> Node:
    """Of n uniform trials, draws only the median one. That settles half of them."""

    def halve(key: Node, n: Node, p: Node, successes: Node) -> tuple[Node, ...]:
        key, own = _split(key, 2)
        rank = kt.floor(n / 2) + 1
        median = _draw_beta(own, rank, kt.maximum(n + 1 - rank, 1))
        succeeds = (median < p) & (n > 0)
        return (
            key,
            kt.where(succeeds, n - rank, rank - 1),
            kt.where(succeeds, (p - median) / (1 - median), p / median),
            successes + kt.where(succeeds, rank, 0),
        )

    n = kt.floor(_parameter(counts, shape))
    p = kt.stop_gradient(_parameter(probabilities, shape))
    is_valid = kt.isfinite(n) & (n >= 0) & (p >= 0) & (p <= 1)
    first = _split(key, 1)[0], kt.where(is_valid, n, 0), p, keratin.zeros_like(n)
    successes = keratin.while_loop(lambda _, n, *rest: kt.any(n > 0), halve, first)[-1]
    return dtypes.cast(kt.where(is_valid, successes, float("nan")), dtype)


def _parameter(x: Node, shape: Shape) -> Node:
    return kt.broadcast_to(dtypes.cast(x, "float64"), shape)


def _split(key: Node, count: int) -> list[Node]:
    return kt.unstack(kt.stateless_random_bits(key, (count, 2)))


def _draw_beta(key: Node, a: Node, b: Node) -> Node:
    logarithms = _log_gamma(key, kt.stack([a, b]))
    return kt.sigmoid(logarithms[0] - logarithms[1])


def _log_gamma(key: Node, alpha: Node) -> Node:
    """Its gradient is that of the quantile that was drawn."""

    def draw(alpha: Node) -> tuple[Node, Callable[[Node], Node]]:
        log_x = _draw_log_gamma(key, alpha)
        return log_x, lambda cotangent: cotangent * _log_quantile_slope(log_x, alpha)

    return keratin.custom_gradient(draw)(alpha)


def _log_quantile_slope(log_x: Node, alpha: Node) -> Node:
    """Differentiates the power series of the distribution function by alpha, term by term."""

    def add_term(a: Node, digamma: Node, term: Node, total: Node) -> tuple[Node, ...]:
        return a + 1, digamma + 1 / a, term * x / a, total + term * (digamma - log_x)

    x, ones = kt.exp(log_x), keratin.ones_like(alpha)
    first = alpha + 1, _digamma(alpha + 1), ones, 0 * ones
    last = keratin.while_loop(lambda *carries: kt.any(carries[2] > 1e-16), add_term, first)
    return last[-1] / alpha


def _digamma(x: Node) -> Node:
    """For x > 0: the asymptotic series, ten steps further up."""
    far = x + 10
    q = 1 / (far * far)
    series = kt.log(far) - 0.5 / far - q * (1 / 12 - q * (1 / 120 - q / 252))
    return series - kt.sum(1 / (x[..., None] + [*range(10)]), axis=-1)


def _draw_log_gamma(key: Node, alpha: Node) -> Node:
    """Marsaglia and Tsang's method. In logarithms, a small alpha does not underflow."""

    def log_uniform(key: Node) -> Node:
        return kt.log1p(-kt.stateless_random_uniform(key, sizes(alpha), dtype="float64"))

    def propose(key: Node, value: Node, is_done: Node) -> tuple[Node, ...]:
        key, for_normal, for_test = _split(key, 3)
        z = kt.stateless_random_normal(for_normal, sizes(alpha), dtype="float64")
        log_v = 3 * kt.log1p(z * kt.rsqrt(9 * d))  # NaN, and so refused, for v < 0
        accepts = log_uniform(for_test) < z * z / 2 + d * (log_v - kt.expm1(log_v))
        return key, kt.where(accepts & ~is_done, log_v, value), is_done | accepts

    key, for_boost = _split(key, 2)
    d = alpha + 2 / 3  # the draw is for alpha + 1, which a last factor brings down
    is_valid = kt.isfinite(alpha) & (alpha >= 0)
    first = key, keratin.zeros_like(alpha) + float("nan"), ~is_valid
    log_v = keratin.while_loop(lambda *carries: ~kt.all(carries[-1]), propose, first)[1]
    return kt.log(d) + log_v + log_uniform(for_boost) / alpha
