"""Derives the polynomials of src/codegen/maths.c, and prints them. Needs NumPy.

Those of exp and logistic come without their constant term, which is exact.
"""

import math

import numpy as np

LN2 = math.log(2)
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def nodes(low, high, count=2000):
    return (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(count) + 0.5) / count)


def ulp(y):
    return 2 ** (np.floor(np.log2(np.abs(y))) - 23)


def minimax(basis, wanted):
    """Lawson's iteration: least squares, with ever more weight where the error is large."""
    weights = np.ones_like(wanted)
    for _ in range(300):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(basis * root[:, None], wanted * root, rcond=None)[0]
        weights *= np.abs(basis @ solution - wanted)
        weights = weights / weights.max() + 1e-30
    return solution


def fit(name, x, wanted, unit, degree, dtype=np.float32):
    """Minimizes the largest |p(x) - wanted| / unit.

    Coefficients are rounded one by one, so that the later ones make up for the earlier.
    """
    basis = np.vander(x, degree + 1, increasing=True) / np.abs(unit)[:, None]
    rest = wanted / np.abs(unit)
    coefficients = []
    for i in range(degree + 1):
        coefficients.append(dtype(minimax(basis[:, i:], rest)[0]))
        rest = rest - basis[:, i] * float(coefficients[-1])
    print(f"{name} ({np.abs(rest).max():.3f} ulp): {', '.join(map(str, coefficients))}")


def main():
    r = nodes(-0.3467, 0.3467)
    fit("exp", r, 2 * np.expm1(r) / r, 2 * ulp(np.exp(r)) / r, 4)
    fit("logistic", r, 2**-24 * np.expm1(r) / r, 2**-48 * np.exp(r) / r, 5)
    fit("expm1", r, (np.expm1(r) - r) / r**2, 2**-24 * np.expm1(r) / r**2, 4)
    fit("tanh", r / 2, 2 * (np.expm1(r) - r) / r**2, 2**-23 * np.expm1(r) / r**2, 4)

    f = nodes(math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    fit("log", f, (np.log1p(f) - f) / f**2, 2**-24 * np.log1p(f) / f**2, 7)

    a = nodes(0, 1)
    fit("erf, near", a * a, erf(a) / a - 1, ulp(erf(a)) / a, 5)
    a = nodes(1, 4)
    root = erfc(a) ** 0.25
    fit("erf, far", a - 1, root, np.minimum(2**-24 / (4 * root**3), root / 8), 7)

    r = nodes(0, 1.5709)
    fit("sin", r * r, np.sin(r) / r, 2**-24 * np.sin(r) / r, 4, np.float64)

    s = nodes(0, 0.1716)
    ratio = 2 * np.arctanh(s) / LN2 / s
    fit("pow, log2", s * s, ratio, 2**-24 * ratio / (150 * LN2), 4, np.float64)
    r = nodes(-0.5, 0.5)
    fit("pow, exp2", r, 2**r, 2**-24 * 2**r, 6, np.float64)


if __name__ == "__main__":
    main()
