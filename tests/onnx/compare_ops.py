"""Compares every op of the importer's table with ONNX Runtime, on random nodes.

A seed gives each op one node, with its own opset, element types, attributes and shapes. A node
that ONNX Runtime refuses is drawn again. Some are compiled with an open size.
"""

import argparse
import contextlib
import functools
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnx_helpers import parse, run
from onnxruntime.capi import onnxruntime_pybind11_state as states
from random_nodes import GENERATORS, Draw
from random_nodes.draw import BFLOAT16, is_float

import keratin
from keratin import onnx_backend

TABLE = Path(__file__).parents[2] / "src/onnx/table.c"
REFUSALS = (states.Fail, states.InvalidArgument, states.InvalidGraph, states.NotImplemented)
REFUSALS += (states.RuntimeException,)
MOST_DRAWS = 40
HAS_OWN_TESTS = re.compile(r"\.|^Sequence|(From|To)Sequence|^Optional")

# Of an element, and of the largest one: a sum that cancels keeps the rounding of its terms.
TOLERANCES = {"bfloat16": 2e-2, "float16": 3e-3, "float32": 2e-5, "float64": 2e-5}


def runtime_outputs(model, fed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, fed)


@functools.cache
def runtime_has(opset):
    with contextlib.suppress(*REFUSALS):
        model = parse("f () => (float y) { y = Constant<value = float {1}>() }", opset)
        return bool(runtime_outputs(model, {}))
    return False


def as_float32(x):
    return x.astype("float32") if is_float(x.dtype) else x


def expected_of(draw, verbose):
    """The outputs and where they come from, or None. For a float type that ONNX Runtime lacks, it
    computes in float32. An opset that it lacks is left to ONNX's reference."""
    if not draw.trusts_runtime or not runtime_has(draw.opset):
        model, fed = draw.model()
        return ReferenceEvaluator(model).run(None, fed), "ONNX's reference"
    try:
        if not any(x is not None and x.dtype == BFLOAT16 for x in draw.inputs):
            with contextlib.suppress(states.NotImplemented):
                return runtime_outputs(*draw.model(**draw.runtime_attributes)), "ONNX Runtime"
        widened = draw.model(as_float32, **draw.runtime_attributes)
        return runtime_outputs(*widened), "ONNX Runtime in float32"
    except REFUSALS as error:
        if verbose and not isinstance(error, states.NotImplemented):
            print(f"ONNX Runtime refuses {draw}: {str(error)[-200:]}")
        return None


def with_open_size(draw, verbose):
    """Keratin's outputs with one size left open below its maximum. None if it has to be pinned."""
    fed = draw.model()[1].values()
    sizes = sorted({size for x in fed for size in x.shape if size > 1})
    if not sizes or any(x is not None and x.dtype == BFLOAT16 for x in draw.inputs):
        return None
    size = draw.pick(*sizes)
    try:
        return run(*draw.model(open_size=size), f"--dim n=..{size + draw.int(0, 9)}")
    except AssertionError as error:
        if not re.search(r"\bpin\b|plain", str(error)):
            raise keratin.Error(f"with the size {size} open: {error}") from None
        if verbose:
            print(f"{draw}: {error}")
        return None


def check_output(draw, y, wanted, is_widened):
    same_type = y.dtype == wanted.dtype or (is_widened and is_float(y.dtype))
    assert same_type and y.shape == wanted.shape, (
        f"{y.dtype}{y.shape}, {wanted.dtype}{wanted.shape}"
    )
    if draw.is_random:
        y, wanted = y.astype("float64"), wanted.astype("float64")
        np.testing.assert_allclose(
            [y.mean(), y.std()], [wanted.mean(), wanted.std()], rtol=0, atol=0.1 * wanted.std()
        )
    elif is_float(y.dtype):
        types = [y.dtype, *(x.dtype for x in draw.inputs if x is not None)]
        tolerance = max(TOLERANCES.get(dtype.name, 0) for dtype in types)
        y, wanted = y.astype("float64"), wanted.astype(y.dtype).astype("float64")
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        floor = tolerance * (1 if draw.is_elementwise else largest)
        np.testing.assert_allclose(y, wanted, rtol=tolerance, atol=floor)
    elif draw.steps:
        np.testing.assert_allclose(y.astype("int64"), wanted, rtol=0, atol=draw.steps)
    else:
        np.testing.assert_array_equal(y, wanted)


def compare(op, seed, verbose):
    """Returns where the expected values came from, or "failed"."""
    draws = (Draw(op, seed, attempt) for attempt in range(MOST_DRAWS))
    draw, found = next(((d, e) for d in draws if (e := expected_of(d, verbose))), (None, None))
    if not found:
        print(f"{op}, seed {seed}: ONNX Runtime refuses every node")
        return "failed"
    expected, source = found
    try:
        outputs = with_open_size(draw, verbose) if draw.maybe(0.2) else None
        outputs = outputs or onnx_backend.run_model(*draw.model())
        for y, wanted in zip(outputs, expected, strict=True):
            check_output(draw, y, np.asarray(wanted), source.endswith("float32"))
    except (AssertionError, keratin.Error) as error:
        print(f"seed {seed}: {draw}\n    against {source}: {' '.join(str(error).split())[:500]}")
        return "failed"
    return source


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default=".*", help="the ops to compare")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=8, help="of seeds")
    parser.add_argument("--verbose", action="store_true", help="print each refusal")
    arguments = parser.parse_args()

    ops = re.findall(r'^    \{"([\w.]+)",', TABLE.read_text(), re.M)
    ops = [op for op in ops if op in GENERATORS or not HAS_OWN_TESTS.search(op)]
    if lacking := [op for op in ops if op not in GENERATORS]:
        return f"random_nodes has no generator for {', '.join(lacking)}"
    onnxruntime.set_default_logger_severity(4)
    warnings.simplefilter("ignore", RuntimeWarning)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        totals = Counter(
            compare(op, seed, arguments.verbose)
            for op in ops
            if re.fullmatch(arguments.pattern, op)
            for seed in range(arguments.seed, arguments.seed + arguments.count)
        )
    print(f"{totals.total()} nodes:", ", ".join(f"{n} {what}" for what, n in totals.most_common()))
    return not totals or totals["failed"] > 0


if __name__ == "__main__":
    sys.exit(main())
