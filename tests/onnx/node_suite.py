"""Runs the node tests of the onnx package against keratin.onnx_backend.

A case passes, or is refused with a keratin.Error. Anything else fails the suite, but for other
values in a case that recorded a random draw, and for ONNX Runtime's values in one of DISPUTED. A
whole run must pass more cases than ONNX Runtime does here. It also writes
the table in docs/onnx.md.
"""

import argparse
import re
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner

import keratin
from keratin import onnx_backend

FEWEST_PASSES = 1900
MANUAL = Path(__file__).parents[2] / "docs/onnx.md"
TABLE = re.compile(r"(?<=<!-- scripts/onnx-suite writes from here. -->\n).*", re.S)
RANDOM_OPS = {"Bernoulli", "RandomUniformLike"}

# Cases whose recorded results are not those of PyTorch and ONNX Runtime, which agree.
DISPUTED = re.compile(
    # It counts a window's overhang as padding.
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    # They spell out log(1 + x) for an x that the sum loses, and expect x.
    r"|test_logsoftmax_small_log_probability_float(32|64)_axis_-?\d_expanded(_ver18)?"
)


def as_arrays(values):
    return [numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in values]


def draws_at_random(model, inputs):
    ops = {node.op_type for node in model.graph.node}
    drops = ops == {"Dropout"} and len(inputs) == 3 and inputs[1] > 0 and inputs[2]
    return bool(drops or ops & RANDOM_OPS)


def type_of(value):
    """Of a tensor, a sequence or an empty optional."""
    if isinstance(value, list | tuple):
        return [*map(type_of, value)]
    return None if value is None else (value.dtype, value.shape)


def tensors_in(value):
    if isinstance(value, list | tuple):
        return [x for item in value for x in tensors_in(item)]
    return [] if value is None else [value]


def difference(case, outputs, expected):
    """What there is to say about it, or nothing if there is none."""
    if type_of(outputs) != type_of(expected):
        return "the types or the shapes differ"
    try:
        Runner.assert_similar_outputs(
            tensors_in(expected), tensors_in(outputs), case.rtol, case.atol
        )
    except AssertionError as error:
        return str(error)
    return ""


def runtime_outputs(model, inputs):
    arrays = [np.asarray(x) if isinstance(x, np.generic) else x for x in inputs]
    fed = {value.name: x for value, x in zip(model.graph.input, arrays, strict=True)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, fed)


def exact_inverse_dft(inputs):
    """Two cases record NumPy's rounding in f32, 2e-7 where the result is 0, and allow only 1e-7."""
    x = inputs[0].astype("float64")
    y = np.fft.ifft(x[..., 0] + 1j * x[..., 1], axis=1)
    return [np.stack([y.real, y.imag], -1).astype("float32")]


def run_case(case, outputs_of, refusal):
    """Returns the outcome, and what there is to say about it."""
    for data_set in case.data_sets:
        inputs, expected = map(as_arrays, data_set)
        if case.name in ("test_dft_inverse", "test_dft_inverse_opset19"):
            expected = exact_inverse_dft(inputs)
        try:
            outputs = outputs_of(case.model, inputs)
        except refusal as error:
            return "refused", str(error)
        if not (remark := difference(case, outputs, expected)):
            continue
        if DISPUTED.fullmatch(case.name):
            remark = difference(case, outputs, runtime_outputs(case.model, inputs))
            return "wrong" if remark else "disputed", remark
        return "random" if draws_at_random(case.model, inputs) else "wrong", remark
    return "passed", ""


def op_under_test(name, models):
    """A case that spells an op out in simpler ones counts for that op."""
    graph = models.get(re.sub(r"_expanded.*", "", name), models[name]).graph
    ops = [node.op_type for node in graph.node if node.op_type != "Constant"]
    return ops[-1] if ops else "Constant"


def tabulate(by_op, summary):
    def ratio(op):
        return f"{op} {by_op[op]['passed']}/{by_op[op].total()}"

    groups = {"All pass": [], "Some pass": [], "None passes": []}
    for op in sorted(by_op, key=str.lower):
        passed = by_op[op]["passed"]
        group = (
            "All pass" if passed == by_op[op].total() else "Some pass" if passed else "None passes"
        )
        groups[group].append(ratio(op))
    rows = "".join(f"| {group} | {', '.join(ops)} |\n" for group, ops in groups.items())
    return f"\n{summary}\n\n| Cases | Ops, with passed/all |\n|---|---|\n{rows}"


def summarize(totals, runtime_passes):
    return (
        f"Of the {totals.total():,} node tests in onnx {onnx.__version__}, {totals['passed']:,} "
        f"pass, {totals['refused']} are refused, {totals['random']} hold\nanother generator's "
        f"random draw, {totals['disputed']} give ONNX Runtime's result and not the recorded one,\n"
        f"and {totals['wrong']} give a wrong value. Under the same runner, ONNX Runtime "
        f"{onnxruntime.__version__} passes {runtime_passes:,}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", help="run the cases whose names match this")
    parser.add_argument("--verbose", action="store_true", help="print each refusal")
    arguments = parser.parse_args()

    with warnings.catch_warnings(action="ignore"):
        cases = sorted(collect_testcases(), key=lambda case: case.name)
    models = {case.name: case.model for case in cases}
    by_op, runtime_passes = defaultdict(Counter), 0
    for case in cases:
        if arguments.pattern and not re.search(arguments.pattern, case.name):
            continue
        with np.errstate(all="ignore"):
            outcome, remark = run_case(case, onnx_backend.run_model, keratin.Error)
            runtime_passes += run_case(case, runtime_outputs, Exception)[0] == "passed"
        by_op[op_under_test(case.name, models)][outcome] += 1
        if outcome == "wrong" or (arguments.verbose and outcome != "passed"):
            print(f"{case.name}: {outcome}: {' '.join(remark.split())[:400]}", flush=True)

    totals = sum(by_op.values(), Counter())
    summary = summarize(totals, runtime_passes)
    print(summary)
    if not arguments.pattern:
        MANUAL.write_text(TABLE.sub(tabulate(by_op, summary), MANUAL.read_text()))
    fewest = 1 if arguments.pattern else max(FEWEST_PASSES, runtime_passes + 1)
    return totals["wrong"] > 0 or totals["passed"] < fewest


if __name__ == "__main__":
    sys.exit(main())
