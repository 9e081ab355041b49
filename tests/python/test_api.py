"""The headers, the binding and the reference agree."""

import inspect
import re

import pytest

import api_reference
import keratin as K
from api_reference import ROOT
from headers import read_headers
from keratin._call import LIST, TENSOR, call, declaration_of
from keratin._library import lib

FUNCTIONS = [f for header in read_headers(ROOT / "include") for f in header.functions]

# These hand back tensors that exist already, or gradients and updates, and so are not ops.
NOT_OPS = re.compile(
    r"kt_(get_keras_mask|(trainable_)?variables|pop_stateless_scope|gradients|vjp|jvp"
    r"|(sgd|rmsprop|adamw?)(_apply)?|list_(copy|join)"
    r"|variables_under|copy_variables|moving_average_updates)"
)


def test_every_keras_function_exists_in_c_and_python():
    names = (ROOT / "tests/keras2/functions.txt").read_text().split()
    assert len(names) == 98
    assert [name for name in names if not hasattr(lib, f"kt_{name}")] == []
    assert [name for name in names if not callable(getattr(K, name, None))] == []


def test_every_declared_function_is_documented_and_exported():
    assert {f.name for f in FUNCTIONS} == {name for name in dir(lib) if name.startswith("kt_")}
    assert [f.name for f in FUNCTIONS if not f.comment] == []
    assert [f.name for f in FUNCTIONS if not hasattr(lib, f.name)] == []


def test_every_parameter_of_a_signature_has_a_place_in_c():
    bound = [f for module in (K, K.contrib) for f in vars(module).values() if hasattr(f, "c_name")]
    assert len(bound) > 100
    for function in bound:
        declared = declaration_of(function.c_name)
        parameters = inspect.signature(function).parameters.keys()
        assert set(declared.positional) <= parameters <= declared.types.keys(), function.__name__


def holds_tensors(ctype):
    if ctype in (TENSOR, LIST):
        return True
    return ctype.kind == "struct" and any(holds_tensors(field.type) for _, field in ctype.fields)


def test_every_op_states_its_gradient():
    ops = [
        f
        for f in FUNCTIONS
        if holds_tensors(declaration_of(f.name[3:]).result) and not NOT_OPS.fullmatch(f.name)
    ]
    assert len(ops) > 200
    statuses = {f.name: api_reference.split_gradient(f)[1] for f in ops}
    assert [name for name, s in statuses.items() if not re.match("yes|none|by |as ", s)] == []


def ops_of_tensors_alone():
    for f in FUNCTIONS:
        status = api_reference.split_gradient(f)[1]
        required = [p for p in f.parameters if not p.endswith("options")]
        all_tensors = required and all(p.startswith("kt_tensor *") for p in required)
        is_op = f.result == "kt_tensor *" and f.name != "kt_jacobian"  # y must depend on x
        if is_op and all_tensors and status in ("yes", "none"):
            yield f.name[3:], len(required), status


def test_the_stated_gradients_are_true():
    agrees = {}
    for name, arity, status in ops_of_tensors_alone():
        operands = [K.variable([[0.5, 0.25], [0.75, 0.125]]) for _ in range(arity)]
        try:
            result = call(name, *operands)
        except K.Error:
            continue  # it wants other ranks or dtypes
        gradients = K.gradients(K.cast(result, "float32"), operands)
        agrees[name] = any(g is not None for g in gradients) == (status == "yes")
    assert len(agrees) > 100
    assert [name for name in agrees if not agrees[name]] == []


def test_the_reference_is_current():
    if (ROOT / "docs/api.md").read_text(encoding="utf-8") != api_reference.render():
        pytest.fail("docs/api.md is out of date: run python3 scripts/api_reference.py")
