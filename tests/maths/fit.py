"""Derives the polynomials of src/codegen/maths/, and prints them. Needs NumPy and mpmath.

Those of exp and logistic come without their constant term, which is exact. A bound is in ulp of the
result, for exact arithmetic.
"""

import math

import mpmath as mp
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


def fit_f64(name, low, high, wanted, unit, degree):
    """As `fit`, for functions of mpmath's numbers.

    Least squares in many digits leaves a rest so small that f64 can find its minimax fit. Rounding
    during the back substitution lets the later coefficients make up for the earlier.
    """
    points = [mp.mpf(x) for x in nodes(low, high, 300)]
    powers = range(degree, -1, -1)
    scaled = [(x, 2**53 / abs(unit(x))) for x in points]
    basis = mp.matrix([[x**k * scale for k in powers] for x, scale in scaled])
    goal = mp.matrix([wanted(x) * scale for x, scale in scaled])
    q, r = mp.qr(basis, mode="skinny")
    along = q.T * goal
    along += mp.matrix(
        minimax(np.array(q.tolist(), float), np.array(list(goal - q * along), float))
    )
    solution = mp.zeros(degree + 1, 1)
    for i in powers:
        solution[i] = float((along[i] - (r[i, :] * solution)[0]) / r[i, i])
    error = float(mp.norm(basis * solution - goal, mp.inf))
    print(f"f64 {name} ({error:.3f} ulp): {', '.join(str(float(solution[i])) for i in powers)}")


def split(name, number, *last_bits):
    """Parts that end at the given powers of two, so that their products are exact, and the rest."""
    parts = []
    for bit in last_bits:
        parts.append(float(mp.ldexp(mp.nint(mp.ldexp(number, -bit)), bit)))
        number -= parts[-1]
    print(f"f64 {name}: {', '.join(part.hex() for part in [*parts, float(number)])}")


def derive_f64():
    mp.mp.dps = 60
    split("ln 2", mp.log(2), -42)
    split("pi / 2", mp.pi / 2, -27, -53, -82)

    def curvature(r):
        return (mp.expm1(r) - r) / r**2

    half = 0.3467
    fit_f64("exp", -half, half, lambda r: 2 * mp.expm1(r) / r, lambda r: 2 * mp.exp(r) / r, 10)
    fit_f64("expm1", -half, half, curvature, lambda r: mp.expm1(r) / r**2, 10)
    fit_f64(
        "tanh",
        -half / 2,
        half / 2,
        lambda r: 2 * curvature(2 * r),
        lambda r: mp.expm1(2 * r) / (2 * r**2),
        10,
    )

    def of_square(f):
        return lambda z: f(mp.sqrt(z))

    atanh = of_square(lambda s: (2 * mp.atanh(s) / s - 2) / s**2)
    fit_f64("log", 0, 0.1716**2, atanh, lambda z: 2 / z, 6)

    top = 0.7854**2
    fit_f64("sin", 0, top, of_square(lambda r: (mp.sin(r) - r) / r**3), lambda z: 1 / z, 5)
    fit_f64("cos", 0, top, of_square(lambda r: (mp.cos(r) - 1) / r**2), lambda z: 1 / z, 6)

    ratio = of_square(lambda a: mp.erf(a) / a)
    fit_f64("erf, near", 0, 1, lambda z: ratio(z) - 1, ratio, 11)

    def root(t):
        return mp.erfc(t + 1) ** 0.25

    fit_f64("erf, far", 0, 5, root, lambda t: min(1 / (4 * root(t) ** 3), 2**50 * root(t)), 20)


def derive_f32():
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
    derive_f32()
    derive_f64()
