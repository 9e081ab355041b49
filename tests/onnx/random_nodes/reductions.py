"""Reductions, running sums, softmaxes and sorting."""

from .draw import generates, is_float


@generates(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare"
)
def reduce(d):
    bounds = {"ReduceLogSum": (1, 3), "ReduceProd": (-1.5, 1.5)}.get(d.op, (-3, 3))
    x = d.tensor(d.shape(may_be_empty=is_float(d.dtype())), *bounds)
    d.trusts_runtime = x.size > 0 or d.op != "ReduceMean"  # its mean of nothing is 0
    d.steps = int("Log" in d.op)
    d.flag("keepdims")
    d.flag("noop_with_empty_axes")
    axes = d.axes(x.ndim, least=0)
    if axes or (not d.has("axes") and d.maybe()):
        d.list("axes", axes)


@generates("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pool(d):
    d.tensor(d.shape(3, 5))
    d.option("p", 1, 2, 3)


def with_ties(d):
    x = d.tensor(d.shape(1))
    if d.maybe():
        x[...] = x.astype("float64").round()
    return x


@generates("ArgMax ArgMin")
def arg_extreme(d):
    d.option("axis", d.axis(with_ties(d).ndim))
    d.flag("keepdims")
    d.flag("select_last_index")


@generates("TopK")
def top_k(d):
    x = with_ties(d)
    k = d.int(1 if d.has("k") else 0, x.shape[d.option("axis", d.axis(x.ndim))])
    if d.has("k"):
        d.set(k=k)
    else:
        d.constant([k])
    d.flag("largest")
    d.output_count = 2


@generates("CumProd CumSum")
def cumulative(d):
    d.add(d.axis(d.tensor(d.shape(1, may_be_empty=True), -2, 2).ndim))
    d.flag("exclusive")
    d.flag("reverse")


@generates("LogCumSumExp")
def log_cum_sum_exp(d):
    d.option("axis", d.axis(d.tensor(d.shape(1), *d.pick((-2, 2), (-200, 200))).ndim))


@generates("Hardmax LogSoftmax Softmax")
def softmax(d):
    x = with_ties(d)
    x *= x.dtype.type(d.pick(1, 40))
    if d.option("axis", d.axis(x.ndim)) == x.ndim:
        d.set(axis=0)


@generates("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(d):
    batch, classes, *rest = d.tensor(d.shape(2)).shape
    targets = d.tensor([batch, *rest], 0, classes - 1)
    d.optional([classes], 0.1, 2)
    d.option("reduction", "none", "sum", "mean")
    ignored = d.option("ignore_index", -100, 0, classes + 3)
    if ignored is not None:
        targets[d.rng.random(targets.shape) < 0.3] = ignored
    d.output_count = d.int(1, len(d.schema.outputs))


@generates("Det")
def determinant(d):
    size = d.int(1, 6)
    x = d.tensor([*d.shape(0, 2), size, size], -1, 1)
    if d.maybe(0.3):
        x[..., d.int(0, size - 1)] = 0
