"""Einsum, against NumPy."""

import string

import numpy as np
import pytest

import keratin as K


def random_term(random, sizes, hidden):
    """Letters, perhaps repeated and around an ellipsis, and a shape in which some broadcast."""
    labels = [*random.choice([*sizes], random.integers(4))]
    own = {label: 1 if random.random() < 0.15 else size for label, size in sizes.items()}
    shape = [own[label] for label in labels]
    if random.random() < 0.4:
        at = random.integers(len(labels) + 1)
        labels.insert(at, "...")
        shape[at:at] = [random.choice([1, n, n]) for n in hidden[random.integers(3) :]]
    return "".join(labels), shape


@pytest.mark.parametrize("seed", range(60))
def test_random_equations(seed):
    random = np.random.default_rng(seed)
    sizes = dict(zip("abcXY", random.integers(2, 5, 5), strict=True))
    terms = [random_term(random, sizes, [2, 3]) for _ in range(1 + seed % 10)]
    equation = ",".join(labels for labels, _ in terms)
    if seed % 3:
        kept = [label for label in sizes if label in equation and random.random() < 0.5]
        equation += "->" + "".join(random.permutation([*kept, "..."]))
    operands = [random.normal(size=shape) for _, shape in terms]
    result = K.einsum_list(equation, [K.constant(x, "float64") for x in operands])
    np.testing.assert_allclose(K.eval(result), np.einsum(equation, *operands), 1e-9, strict=True)


@pytest.mark.parametrize("count", [4, 7, 20])
def test_a_chain_of_thin_matrices_never_makes_a_square_one(count):
    """From the left, the first product alone would have 10^12 elements."""
    n, letters = 1_000_000, string.ascii_letters
    shapes = [(n, 1), (1, n), (n, 1)] + [(1, 1)] * (count - 3)
    equation = ",".join(letters[i : i + 2] for i in range(count))
    result = K.einsum(equation, *(K.ones(shape) for shape in shapes))
    assert K.eval(K.max(result)) == n


def test_a_diagonal_of_an_open_size_has_a_gradient():
    n = K.named_size("n", 8)
    x = K.placeholder((n, 2, n))
    y = K.einsum_list("iji->ji", [x])
    f = K.function([x], [y, *K.gradients(K.square(y), [x])])
    for size in 0, 1, 3:
        value = np.arange(2 * size * size, dtype="float32").reshape(size, 2, size)
        diagonal, gradient = f([value])
        np.testing.assert_array_equal(diagonal, np.einsum("iji->ji", value))
        np.testing.assert_array_equal(gradient, 2 * value * np.eye(size)[:, None])


def test_halves_do_not_overflow_on_the_way():
    large, small = K.constant([1024], "float16"), K.constant([2**-14], "float16")
    assert K.eval(K.einsum("i,i,i->", large, large, small)) == 64


def test_an_ellipsis_that_the_result_lacks_is_summed_over():
    x = np.arange(12, dtype="float32").reshape(2, 2, 3)
    np.testing.assert_array_equal(
        K.eval(K.einsum("...i,i->i", x, x[0, 1])), x.sum((0, 1)) * x[0, 1]
    )
