"""One random node. Its opset, element types and attributes are those that ONNX's schema allows."""

import zlib
from collections import defaultdict

import numpy as np
from onnx import TensorProto, defs, helper, numpy_helper

TYPE_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float double"
DTYPES = {
    f"tensor({name})": helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name.upper()))
    for name in TYPE_NAMES.split()
}
BFLOAT16 = DTYPES["tensor(bfloat16)"]
SIZES = (1, 1, 2, 2, 3, 3, 4, 5, 7, 9, 17)
GENERATORS = {}

VERSIONS = defaultdict(list)
for _schema in defs.get_all_schemas_with_history():
    if not _schema.domain and not _schema.deprecated:
        VERSIONS[_schema.name].append(_schema.since_version)


def generates(names, oldest=7, newest=None):
    """Registers a function that fills in a Draw for these ops, from opset `oldest` on."""

    def register(function):
        GENERATORS.update(dict.fromkeys(names.split(), (function, oldest, newest)))
        return function

    return register


def is_float(dtype):
    return dtype.kind not in "biu"


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Draw:
    def __init__(self, op, *seed):
        self.op, self.rng = op, np.random.default_rng([zlib.crc32(op.encode()), *seed])
        generator, oldest, newest = GENERATORS[op]
        self.domain, _, self.op_type = op.rpartition(".")
        if VERSIONS[op]:
            opsets = {max(version, oldest) for version in VERSIONS[op]}
            self.opset = self.pick(*sorted(v for v in opsets if not newest or v <= newest))
            self.schema = defs.get_schema(op, self.opset)
        else:  # its generator gives the element types, and knows the attributes
            self.opset, self.schema = 21, None
        self.domain_version = oldest if self.domain == "ai.onnx.ml" else 1
        self.inputs, self.stored, self.attributes, self.types = [], set(), {}, {}
        self.output_count, self.unwanted = 1, ()
        self.is_random = False  # then only the outputs' distributions can be compared
        self.steps = 0  # by which an integer that is rounded from floats may differ
        self.is_elementwise = generator.__module__.endswith("elementwise")
        # Where ONNX Runtime is alone against ONNX's text and PyTorch, a generator either gives it
        # other attributes that mean the same, or leaves the node to ONNX's reference.
        self.runtime_attributes, self.trusts_runtime = {}, True
        generator(self)

    # Numbers

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def maybe(self, chance=0.5):
        return bool(self.rng.random() < chance)

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, low, high, count):
        return [self.int(low, high) for _ in range(count)]

    def real(self, low, high):
        return float(np.float32(self.rng.uniform(low, high)))

    def size(self):
        return self.pick(*SIZES)

    def shape(self, least=0, most=4, may_be_empty=False):
        shape = [self.size() for _ in range(self.int(least, most))]
        if shape and may_be_empty and self.maybe(0.08):
            shape[self.int(0, len(shape) - 1)] = 0
        return shape

    def broadcastable(self, shape):
        return [1 if self.maybe(0.3) else size for size in shape[self.int(0, len(shape)) // 2 :]]

    def spelled(self, axis, rank):
        """An axis, counted from either end where the opset allows."""
        return int(axis - rank if self.opset >= 11 and self.maybe() else axis)

    def axis(self, rank):
        return self.spelled(self.int(0, rank - 1), rank)

    def axes(self, rank, least=1):
        return [self.spelled(a, rank) for a in self.rng.permutation(rank)[: self.int(least, rank)]]

    # Element types

    def allowed(self, parameter):
        for constraint in self.schema.type_constraints:
            if constraint.type_param_str == parameter:
                return [DTYPES[name] for name in DTYPES if name in constraint.allowed_type_strs]
        return [DTYPES[parameter]]

    def dtype(self, index=None, where=lambda _: True):
        """That of an input, by default the next. Half of those that can be float32 are."""
        index = min(len(self.inputs) if index is None else index, len(self.schema.inputs) - 1)
        parameter = self.schema.inputs[index].type_str
        if parameter not in self.types:
            choices = list(filter(where, self.allowed(parameter)))
            is_usual = np.dtype("float32") in choices and self.maybe()
            self.types[parameter] = np.dtype("float32") if is_usual else self.pick(*choices)
        return self.types[parameter]

    def output_type(self):
        choices = self.allowed(self.schema.outputs[0].type_str)
        return self.pick(*(dtype for dtype in choices if dtype != BFLOAT16))

    # Inputs

    def values(self, shape, dtype, low=-3, high=3):
        if is_float(dtype):
            return self.rng.uniform(low, high, shape).astype(dtype)
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        low, high = max(int(np.ceil(low)), least), min(int(high), most)
        return self.rng.integers(low, high, shape, dtype, endpoint=True)

    def add(self, value, dtype=None):
        """Adds an input, which the model sometimes stores."""
        array = np.array(value, self.dtype() if dtype is None else dtype)
        if self.inputs and self.maybe(0.3):
            self.stored.add(len(self.inputs))
        self.inputs.append(array)
        return array

    def tensor(self, shape, low=-3, high=3):
        return self.add(self.values(shape, self.dtype(), low, high))

    def any_tensor(self, shape):
        """Integers of any size, and floats that are sometimes whole, halves, infinite or NaN."""
        if not is_float(self.dtype()):
            return self.tensor(shape, *self.pick((-4, 4), (-(2**64), 2**64)))
        x = self.tensor(shape, *self.pick((-1, 1), (-4, 4), (-30, 30)))
        special = [0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2, np.inf, -np.inf, np.nan]
        chosen = self.rng.random(x.shape) < self.pick(0, 0.3)
        x[chosen] = self.rng.choice(special, chosen.sum())
        return x

    def constant(self, value, dtype=None):
        """Adds an input that may decide a shape."""
        self.stored.add(len(self.inputs))
        return self.add(value, dtype)

    def skip(self):
        self.inputs.append(None)

    def optional(self, shape, low=-3, high=3):
        is_there = len(self.inputs) < len(self.schema.inputs) and self.maybe(0.6)
        return self.tensor(shape, low, high) if is_there else self.skip()

    # Attributes

    def has(self, name):
        return not self.schema or name in self.schema.attributes

    def set(self, **attributes):
        self.attributes.update(attributes)

    def option(self, name, *choices):
        """Mostly sets an attribute, if the opset has it. Returns the value that then holds."""
        if not self.has(name):
            return None
        if self.maybe(0.75):
            self.attributes[name] = self.pick(*choices)
            return self.attributes[name]
        if not self.schema:
            return None
        usual = self.schema.attributes[name].default_value
        value = helper.get_attribute_value(usual) if usual.type else None
        return value.decode() if isinstance(value, bytes) else value

    def flag(self, name):
        return self.option(name, 0, 1)

    def list(self, name, values):
        """What older opsets have as an attribute, and newer ones as the next input."""
        if self.has(name):
            self.attributes[name] = values
        else:
            self.constant(values)

    # The model

    def model(self, convert=lambda x: x, open_size=None, **replaced):
        """Also returns what to feed it. Each fed axis of `open_size` gets the size `n`."""
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        while names and not names[-1]:
            names.pop()
        outputs = ["" if i in self.unwanted else f"y{i}" for i in range(self.output_count)]
        attributes = self.attributes | replaced
        node = helper.make_node(self.op_type, names, outputs, domain=self.domain, **attributes)
        arrays = {i: convert(x) for i, x in enumerate(self.inputs) if x is not None}
        fed = {names[i]: x for i, x in arrays.items() if i not in self.stored}
        declared = [
            helper.make_tensor_value_info(
                name, code_of(x.dtype), ["n" if size == open_size else size for size in x.shape]
            )
            for name, x in fed.items()
        ]
        stored = [numpy_helper.from_array(arrays[i], names[i]) for i in sorted(self.stored)]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
        graph = helper.make_graph([node], self.op, declared, results, stored)
        opsets = [helper.make_opsetid("", self.opset)]
        if self.domain:
            opsets.append(helper.make_opsetid(self.domain, self.domain_version))
        return helper.make_model(graph, opset_imports=opsets, ir_version=10), fed

    def __str__(self):
        def show(x):
            return "-" if x is None else f"{x.dtype}{[*x.shape]}{x.tolist() if x.size < 9 else ''}"

        attributes = {k: v for k, v in self.attributes.items() if len(str(v)) < 80}
        return f"{self.op}-{self.opset}({', '.join(map(show, self.inputs))}) {attributes}"
