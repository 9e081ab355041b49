"""Ops with graphs for attributes."""

import onnx

from .draw import generates


def step(d):
    """Nodes that compute `next` from `state` and `x`, and `shown` from that."""
    combine, finish = d.pick("Add", "Sub", "Mul", "Max"), d.pick("Neg", "Tanh", "Abs")
    return f"mixed = {combine}(state, x)  next = {finish}(mixed)  shown = Sub(next, x)"


def floats(d, shape):
    return d.add(d.rng.uniform(-1, 1, shape), "float32")


@generates("If", oldest=11)
def branch(d):
    d.add(d.pick(d.maybe(), [d.maybe()]))
    if d.maybe(0.3):
        d.stored.add(0)
    d.output_count = 2
    for name in ("then_branch", "else_branch"):
        text = f"""{name} () => (float[2] next, float[2] shown) {{
            state = Constant<value = float[2] {{{d.real(-1, 1)}, 2}}>()
            x = Constant<value = float {{{d.real(-1, 1)}}}>()  {step(d)} }}"""
        d.set(**{name: onnx.parser.parse_graph(text)})


@generates("Loop", oldest=11)
def loop(d):
    stops_early = d.maybe()
    (d.add if stops_early else d.constant)(d.int(0 if stops_early else 1, 6))
    d.add(d.maybe(0.8)) if stops_early else d.constant(True)
    floats(d, d.shape(0, 2))
    d.output_count = 1 if stops_early else 2
    goes_on = f"Less(x, limit_{d.int(0, 1)})" if stops_early else "Identity(holds)"
    text = f"""body (int64 i, bool holds, float[] state)
        => (bool goes_on, float[] next{"" if stops_early else ", float[] shown"})
        <float limit_0 = {{0}}, float limit_1 = {{3}}>
        {{ x = Cast<to = 1>(i)  {step(d)}  goes_on = {goes_on} }}"""
    d.set(body=onnx.parser.parse_graph(text))


@generates("Scan", oldest=11)
def scan(d):
    shape = d.shape(0, 2)
    floats(d, shape)
    axis = d.option("scan_input_axes", [d.axis(len(shape) + 1)]) or [0]
    shape.insert(axis[0] % (len(shape) + 1), d.size())
    floats(d, shape)
    d.option("scan_output_axes", [d.axis(len(shape))])
    d.option("scan_input_directions", [0], [1])
    d.option("scan_output_directions", [0], [1])
    text = f"body (float[] state, float[] x) => (float[] next, float[] shown) {{ {step(d)} }}"
    d.set(body=onnx.parser.parse_graph(text), num_scan_inputs=1)
    d.output_count = 2
