"""The ops of ai.onnx.ml."""

import numpy as np
from onnx import numpy_helper

from .draw import generates

TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")
MODES = [f"BRANCH_{test}" for test in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
GRID = [-np.inf, -2, -1, -0.5, -0.0, 0, 1e-40, 0.5, 1, 2, np.inf]  # so that tests tie


def ml(names, version=3):
    return generates(" ".join(f"ai.onnx.ml.{name}" for name in names.split()), oldest=version)


def reals(d, count, low=-1, high=1):
    return [d.real(low, high) for _ in range(count)]


def rows(d, *dtypes):
    return d.add(d.rng.uniform(-3, 3, d.shape(2, 2)), d.pick("float32", *dtypes)).shape[1]


def labels(d, count):
    return [int(label) for label in d.rng.permutation(20)[:count] - 5]


# Features


@ml("Scaler")
def scaler(d):
    count = d.pick(1, rows(d, "float64", "int64"))
    d.set(offset=reals(d, count), scale=reals(d, count))


@ml("Binarizer")
def binarizer(d):
    rows(d)
    d.option("threshold", d.real(-1, 1))


@ml("Normalizer")
def normalizer(d):
    rows(d, "float64", "int32")
    d.inputs[0][0] = 0
    d.set(norm=d.pick("MAX", "L1", "L2"))


@ml("Imputer")
def imputer(d):
    count, x = d.pick(1, rows(d, "int64")), d.inputs[0]
    if x.dtype == "int64":
        d.set(imputed_value_int64s=d.ints(5, 9, count), replaced_value_int64=d.int(-1, 1))
        return
    x[x > 1] = missing = d.pick(np.nan, 7.0)
    d.set(imputed_value_floats=reals(d, count), replaced_value_float=missing)


@ml("OneHotEncoder")
def one_hot_encoder(d):
    rows(d, "int64")
    d.set(cats_int64s=d.pick([2, 0, -1], [3, 2, 1, 0, -1, -2, -3]))
    d.flag("zeros")


@ml("LabelEncoder", version=4)
def label_encoder(d):
    x = d.add(d.rng.integers(-3, 4, d.shape(1)), d.pick("float32", "int64"))
    if x.dtype == "int64":
        d.set(keys_int64s=[2, -1, 0])
    else:
        x[x > 2] = np.nan
        d.set(keys_floats=[2.0, np.nan, 0.0])
    if d.maybe():
        d.set(values_int64s=[2**40 + 1, 7, 8])
        d.option("default_int64", 99)
    else:
        d.set(values_floats=reals(d, 3))
        d.option("default_float", 0.25)


@ml("ArrayFeatureExtractor")
def array_feature_extractor(d):
    x = d.add(d.rng.uniform(-9, 9, d.shape(1, 3)), d.pick("float32", "int64"))
    d.add(d.rng.integers(0, x.shape[-1], d.shape(1, 2)), "int64")


@ml("FeatureVectorizer")
def feature_vectorizer(d):
    count, batch = d.int(1, 3), d.size()
    for _ in range(count):
        d.add(d.rng.uniform(-3, 3, [batch, d.int(1, 4)]), "float32")
    d.set(inputdimensions=d.ints(1, 4, count))


# Linear models and support vector machines


@ml("LinearRegressor")
def linear_regressor(d):
    features, targets = rows(d), d.int(1, 3)
    d.set(coefficients=reals(d, features * targets), targets=targets)
    d.option("intercepts", reals(d, targets))


@ml("LinearClassifier")
def linear_classifier(d):
    features, classes = rows(d, "int64"), d.int(2, 5)
    d.set(coefficients=reals(d, features * classes), intercepts=reals(d, classes))
    d.set(classlabels_ints=labels(d, classes))
    d.option("post_transform", *TRANSFORMS)
    d.output_count = 2


def support_vectors(d, count):
    d.set(support_vectors=reals(d, rows(d) * count))
    d.set(kernel_type=d.pick("LINEAR", "POLY", "RBF", "SIGMOID"))
    d.set(kernel_params=[d.real(0.05, 0.3), d.real(0, 1), float(d.int(1, 4))])


@ml("SVMRegressor")
def svm_regressor(d):
    count = d.int(1, 9)
    support_vectors(d, count)
    d.set(n_supports=count, coefficients=reals(d, count), rho=reals(d, 1))
    d.flag("one_class")


@ml("SVMClassifier")
def svm_classifier(d):
    classes = d.int(2, 5)
    counts, duels = d.ints(1, 4, classes), classes * (classes - 1) // 2
    support_vectors(d, sum(counts))
    d.set(vectors_per_class=counts, classlabels_ints=labels(d, classes), rho=reals(d, duels))
    d.set(coefficients=reals(d, (classes - 1) * sum(counts)))
    if d.maybe():
        d.set(prob_a=reals(d, duels, -2, -0.5), prob_b=reals(d, duels))
    d.output_count = 2


# Trees


def grow(d, mode_count):
    """Adds the input. Each tree is a list of nodes, the root first, with None for a leaf."""
    features, modes = d.int(1, 5), d.pick([0], [1], range(4), range(mode_count))
    x = d.rng.choice([*GRID, np.nan, 0.7], [d.pick(1, 9, 40), features])
    d.add(x, d.pick("float32", "float64"))
    trees = []
    for _ in range(d.pick(1, 3, 40)):
        nodes = [None]
        for _ in range(d.pick(1, 2, 12)):
            leaf = d.pick(*(i for i, node in enumerate(nodes) if node is None))
            test = {"featureids": d.int(0, features - 1), "modes": d.pick(*modes)}
            test |= {"values": float(d.pick(*GRID)), "missing_value_tracks_true": d.int(0, 1)}
            nodes[leaf] = test | {"truenodeids": len(nodes), "falsenodeids": len(nodes) + 1}
            nodes += [None, None]
        trees.append(nodes)
    return trees


def columns(prefix, records):
    return {f"{prefix}_{key}": [record[key] for record in records] for key in records[0]}


def named_forest(d, voter, targets, least=-1):
    nodes, votes, is_boosted = [], [], d.maybe()
    for tree_id, tree in enumerate(grow(d, len(MODES))):
        for node_id, node in enumerate(tree):
            ids = {"treeids": tree_id, "nodeids": node_id}
            if node:
                nodes.append(node | ids | {"modes": MODES[node["modes"]]})
                continue
            nodes.append(dict.fromkeys(tree[0], 0) | ids | {"modes": "LEAF", "values": 0.0})
            for target in [tree_id % targets] if is_boosted else range(targets):
                votes.append(ids | {"ids": target, "weights": d.real(least, 1)})
    d.set(**columns("nodes", nodes), **columns(voter, votes))


@ml("TreeEnsembleRegressor")
def tree_regressor(d):
    targets = d.int(1, 3)
    named_forest(d, "target", targets)
    d.set(n_targets=targets)
    d.option("aggregate_function", "SUM", "AVERAGE", "MIN", "MAX")
    if len({*d.attributes["target_ids"]}) == targets:  # ONNX Runtime drops the others' base
        d.option("base_values", reals(d, targets))


@ml("TreeEnsembleClassifier")
def tree_classifier(d):
    classes = d.pick(2, 2, 3, 5)
    scores, is_forest = 1 if classes == 2 else classes, d.maybe(0.3)
    named_forest(d, "class", scores, least=0 if is_forest else -1)
    d.set(classlabels_int64s=labels(d, classes))
    if not is_forest:
        d.attributes["class_weights"][0] = -0.5
        d.set(base_values=reals(d, scores))
        d.option("post_transform", "NONE", "LOGISTIC", *["SOFTMAX"] * (classes > 2))
    d.output_count = 2


@ml("TreeEnsemble", version=5)
def tree_ensemble(d):
    targets, nodes, roots, members, leaves = d.int(1, 3), [], [], [], 0
    for tree in grow(d, len(MODES) + 1):
        roots.append(len(nodes))
        branches = [i for i, node in enumerate(tree) if node]
        for node in filter(None, tree):
            for side in "true", "false":
                is_leaf = node[f"{side}leafs"] = int(not tree[child := node[f"{side}nodeids"]])
                node[f"{side}nodeids"] = leaves if is_leaf else roots[-1] + branches.index(child)
                leaves += is_leaf
            if node["modes"] == len(MODES):
                members += [*d.rng.choice([1, 2, 0.5, -1], d.int(1, 3), replace=False), np.nan]
            nodes.append(node)

    def tensor(values, dtype=d.inputs[0].dtype):
        return numpy_helper.from_array(np.array(values, dtype))

    lists = columns("nodes", nodes)
    d.set(nodes_splits=tensor(lists.pop("nodes_values")), tree_roots=roots, n_targets=targets)
    d.set(nodes_modes=tensor(lists.pop("nodes_modes"), "uint8"), **lists)
    d.set(leaf_targetids=d.ints(0, targets - 1, leaves), leaf_weights=tensor(reals(d, leaves)))
    if members:
        d.set(membership_values=tensor(members))
    d.option("aggregate_function", 0, 1, 2, 3)
    if transform := d.option("post_transform", 0, *[1, 2] * (targets > 1)):
        d.runtime_attributes = {"post_transform": 3 - transform}  # it has these two swapped
