"""Random numbers. An op draws afresh in each call, unless it is stateless and so has a key."""

from keratin._call import binding, op
from keratin._tensor import Dim, DType, ShapeLike, Tensor, TensorLike


@op
def set_random_seed(seed: int) -> None: ...
@op
def random_uniform(
    shape: ShapeLike,
    minval: float = 0.0,
    maxval: float = 1.0,
    dtype: DType = None,
    seed: int | None = None,
) -> Tensor: ...
@op
def random_normal(
    shape: ShapeLike,
    mean: float = 0.0,
    stddev: float = 1.0,
    dtype: DType = None,
    seed: int | None = None,
) -> Tensor: ...
@op
def truncated_normal(
    shape: ShapeLike,
    mean: float = 0.0,
    stddev: float = 1.0,
    dtype: DType = None,
    seed: int | None = None,
) -> Tensor: ...
@op
def random_binomial(
    shape: ShapeLike,
    p: float = 0.0,
    dtype: DType = None,
    seed: int | None = None,
    counts: TensorLike | None = None,
    probabilities: TensorLike | None = None,
) -> Tensor: ...
@binding("random_binomial")
def random_bernoulli(
    shape: ShapeLike, p: float = 0.0, dtype: DType = None, seed: int | None = None
) -> Tensor: ...
@op
def random_poisson(
    shape: ShapeLike, rate: TensorLike, dtype: DType = None, seed: int | None = None
) -> Tensor: ...
@op
def random_gamma(
    shape: ShapeLike, alpha: TensorLike, dtype: DType = None, seed: int | None = None
) -> Tensor: ...
@op
def random_beta(
    shape: ShapeLike,
    alpha: TensorLike,
    beta: TensorLike,
    dtype: DType = None,
    seed: int | None = None,
) -> Tensor: ...
@op
def random_categorical(
    logits: TensorLike, num_samples: Dim, dtype: DType = None, seed: int | None = None
) -> Tensor: ...
@op
def random_shuffle(
    x: TensorLike, axis: int = 0, independent: bool = False, seed: int | None = None
) -> Tensor: ...
@op
def dropout(
    x: TensorLike, level: float, noise_shape: ShapeLike | None = None, seed: int | None = None
) -> Tensor: ...
@op
def random_uniform_variable(
    shape: ShapeLike,
    low: float,
    high: float,
    dtype: DType = None,
    name: str | None = None,
    seed: int | None = None,
) -> Tensor: ...
@op
def random_normal_variable(
    shape: ShapeLike,
    mean: float,
    scale: float,
    dtype: DType = None,
    name: str | None = None,
    seed: int | None = None,
) -> Tensor: ...
@op
def truncated_normal_variable(
    shape: ShapeLike,
    mean: float,
    scale: float,
    dtype: DType = None,
    name: str | None = None,
    seed: int | None = None,
) -> Tensor: ...
@op
def stateless_random_uniform(
    key: TensorLike, shape: ShapeLike, minval: float = 0.0, maxval: float = 1.0, dtype: DType = None
) -> Tensor: ...
@op
def stateless_random_normal(
    key: TensorLike, shape: ShapeLike, mean: float = 0.0, stddev: float = 1.0, dtype: DType = None
) -> Tensor: ...
@op
def stateless_truncated_normal(
    key: TensorLike, shape: ShapeLike, mean: float = 0.0, stddev: float = 1.0, dtype: DType = None
) -> Tensor: ...
@op
def stateless_random_binomial(
    key: TensorLike,
    shape: ShapeLike,
    p: float = 0.0,
    dtype: DType = None,
    counts: TensorLike | None = None,
    probabilities: TensorLike | None = None,
) -> Tensor: ...
@op
def stateless_random_poisson(
    key: TensorLike, shape: ShapeLike, rate: TensorLike, dtype: DType = None
) -> Tensor: ...
@op
def stateless_random_gamma(
    key: TensorLike, shape: ShapeLike, alpha: TensorLike, dtype: DType = None
) -> Tensor: ...
@op
def stateless_random_beta(
    key: TensorLike, shape: ShapeLike, alpha: TensorLike, beta: TensorLike, dtype: DType = None
) -> Tensor: ...
@op
def stateless_random_categorical(
    key: TensorLike, logits: TensorLike, num_samples: Dim, dtype: DType = None
) -> Tensor: ...
@op
def stateless_random_shuffle(
    key: TensorLike, x: TensorLike, axis: int = 0, independent: bool = False
) -> Tensor: ...
@op
def stateless_random_bits(key: TensorLike, shape: ShapeLike) -> Tensor: ...
@op
def stateless_dropout(
    key: TensorLike, x: TensorLike, level: float, noise_shape: ShapeLike | None = None
) -> Tensor: ...
