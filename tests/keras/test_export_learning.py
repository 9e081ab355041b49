"""Exports that learn: open lengths, sample weights, steps of one's own, evaluate and reset."""

import re
import subprocess

import keras
import numpy as np
import pytest
from keras import InputSpec, layers, ops
from numpy.testing import assert_allclose
from safetensors.numpy import load_file

import keras_keratin
import keratin
from keras_keratin.src.checkpoint import named_variables

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4, 3)).astype("float32")
LABELS = np.int32([0, 2, 1, 2])

FINE_TUNE = """
#include "net.h"
#include <cstdio>
#include <limits>
#include <vector>

#define MUST(call) if ((call) != KT_OK) return std::puts(net_error(model)), 1
#define INPUTS(b) b.rows, b.length, b.words.data(), b.tags.data()

struct batch {
    int64_t rows, length;
    std::vector<int32_t> words, tags;
    std::vector<float> weights;
};

int main() {
    std::vector<batch> batches = {%s};
    net *model = net_open(nullptr);
    MUST(net_set_learning_rate(model, 0.03));
    float loss, accuracy;
    for (batch &b : batches)
        MUST(net_train(model, INPUTS(b), b.weights.data(), &loss));

    size_t bytes;
    MUST(net_save_to_memory(model, nullptr, 0, &bytes));
    std::vector<char> best(bytes);
    MUST(net_save_to_memory(model, best.data(), best.size(), &bytes));
    batch &b = batches[0];
    MUST(net_train(model, INPUTS(b), b.weights.data(), &loss));
    MUST(net_load_from_memory(model, best.data(), best.size()));

    std::vector<float> bad(b.weights.size(), std::numeric_limits<float>::infinity());
    if (net_train(model, INPUTS(b), bad.data(), &loss) != KT_ERROR_CHECK)
        return 2;
    MUST(net_evaluate(model, INPUTS(b), b.weights.data(), &loss, &accuracy));
    std::printf("evaluate %%.9g %%.9g\\n", loss, accuracy);

    for (const kt_variable_entry *each = net_variables(); each->name; each++) {
        if (each->dtype != KT_F32) continue;
        std::vector<float> values(each->count);
        MUST(net_get_f32(model, each->name, values.data(), values.size()));
        std::printf("%%s", each->name);
        for (float value : values) std::printf(" %%.9g", value);
        std::puts("");
    }
    net_close(model);
}
"""


def tagger():
    words = keras.Input((None,), dtype="int32")
    x = layers.Embedding(20, 8, mask_zero=True)(words)
    x = layers.GRU(8, return_sequences=True)(x)
    x += layers.MultiHeadAttention(2, 4, use_bias=False)(x, x, use_causal_mask=True)
    model = keras.Model(words, layers.Dense(5)(layers.LayerNormalization()(x)))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.001, epsilon=1e-4), loss, metrics=["accuracy"])
    return model


def sentences(rows, length):
    words = RANDOM.integers(1, 20, (rows, length), "int32")
    words[0, -1] = 0
    return words, words % 5, RANDOM.uniform(0.5, 2, (rows, length)).astype("float32")


@pytest.mark.filterwarnings("ignore:.*will therefore destroy the mask information")
def test_a_text_model_of_open_length_fine_tunes_in_cpp_as_in_fit(tmp_path):
    keras.utils.set_random_seed(0)
    model, batches = tagger(), [sentences(3, 7), sentences(2, 16)] * 3
    options = {"max_batch_size": 4, "maxima": {"x_1": 16}, "with_runtime": True, "cpu": "native"}
    options |= {"sample_weight_signature": InputSpec("float32", (None, None)), "check_finite": True}
    keras_keratin.export(model, tmp_path / "net", train=True, **options)

    def literal(batch):
        lists = ["{" + ", ".join(map(repr, x.ravel().tolist())) + "}" for x in batch]
        return "{" + ", ".join([*map(str, batch[0].shape), *lists]) + "}"

    (tmp_path / "main.cpp").write_text(FINE_TUNE % ", ".join(map(literal, batches)))
    build = "cc -c keratin_rt.c && c++ -Wall -Werror main.cpp net.o keratin_rt.o"
    subprocess.run(build, shell=True, cwd=tmp_path, check=True)
    result = subprocess.run(["./a.out"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    printed = {x[0]: np.float32(x[1:]) for x in map(str.split, result.stdout.splitlines())}

    first = model.get_weights()
    model.optimizer.learning_rate = 0.03
    model.fit((x for x in batches * 2), steps_per_epoch=len(batches), shuffle=False, verbose=0)
    assert_allclose(printed["evaluate"], model.test_on_batch(*batches[0]), 1e-4)
    names = {id(x): name for name, x in named_variables(model).items()}
    for weight, before in zip(model.weights, first, strict=True):
        assert np.abs(weight.numpy() - before).max() > 2e-3
        assert_allclose(printed[names[id(weight)]], weight.numpy().ravel(), atol=2e-5)


def exported(thing, folder, **options):
    """The functions of the export's graph, and each prototype's parameters."""
    keras_keratin.export(thing, folder / "net", cpu="native", **options)
    keratin.clear_session()
    found = re.findall(r"^int net_(\w+)\(net \*model(.*?)\);", header(folder), re.M | re.S)
    parameters = {name: re.findall(r"(\w+)(?:,|$)", rest) for name, rest in found}
    return keratin.load_graph(folder / "net.ktg"), parameters


def header(folder):
    return (folder / "net.h").read_text()


def test_inputs_share_an_open_length_and_labels_follow_the_output(tmp_path):
    a, b = keras.Input((None, 2), name="a"), keras.Input((None, 2), name="b")
    model = keras.Model([a, b], layers.Conv1D(1, 2, strides=2)(a * b))
    model.compile("sgd", "mse", metrics=["mae"])
    functions, parameters = exported(model, tmp_path, train=True, maxima={"b_1": 8})
    assert parameters["evaluate"] == ["b_1", "a", "b", "y", "loss", "mae"]
    x, y = [*np.float32(RANDOM.normal(size=(2, 1, 6, 2)))], np.ones((1, 3, 1), "float32")
    assert_allclose(functions["evaluate"]([*x, y]), model.test_on_batch(x, y), 1e-5)


class Scores(keras.Model):
    def call(self, query, table, scale):
        return ops.matmul(query, ops.transpose(table)) * scale


def test_unbatched_and_scalar_inputs(tmp_path):
    specs = [InputSpec("float32", shape) for shape in ((None, 3), (4, 3), ())]
    functions, _ = exported(Scores(), tmp_path, max_batch_size=8, input_signature=specs)
    assert_allclose(functions["predict"]([X[:2], X, 2])[0], X[:2] @ X.T * 2, 1e-5)

    specs[0] = InputSpec("float32", (4, 3))
    exported(Scores(), tmp_path, max_batch_size=8, input_signature=specs)
    assert header(tmp_path).count("f32[batch,3]") == 2

    specs[0] = InputSpec("float32", (2, 3))
    with pytest.raises(ValueError, match="no input has a batch axis"):
        exported(Scores(), tmp_path, max_batch_size=8, input_signature=specs)


class Student(keras.Sequential):
    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
        return ops.mean(keras.losses.sparse_categorical_crossentropy(y, y_pred, from_logits=True))


def test_a_loss_of_ones_own_takes_the_labels_that_it_was_fitted_to(tmp_path):
    model = Student([keras.Input((3,)), layers.Dense(3)])
    model.compile("sgd")
    with pytest.raises(ValueError, match="label_signature"):
        exported(model, tmp_path, train=True)
    model.fit(X, LABELS, batch_size=2, verbose=0)
    functions, _ = exported(model, tmp_path, train=True, max_batch_size=4)
    assert_allclose(functions["evaluate"]([X, LABELS])[0], model.test_on_batch(X, LABELS), 1e-5)
    for _ in range(2):
        assert_allclose(functions["train"]([X, LABELS])[0], model.train_on_batch(X, LABELS), 1e-5)


class Autoencoder(keras.Sequential):
    def train_step(self, data):
        gradient = keras_keratin.value_and_grad(lambda _: ops.mean(ops.square(self(data) - data)))
        loss, gradients = gradient(self.trainable_weights)
        self.optimizer.apply(gradients, self.trainable_weights)
        return {"loss": loss}


def test_a_step_of_ones_own_gets_the_data_as_fit_gives_it(tmp_path):
    model = Autoencoder([keras.Input((3,)), layers.Dense(3)])
    model.compile("sgd")
    functions, _ = exported(model, tmp_path, train=True, max_batch_size=4)
    assert [*functions] == ["predict", "train"]
    model.fit(X, verbose=0)
    functions["train"]([X])
    assert_allclose(functions["predict"]([X])[0], model(X), 1e-5)


class Rivals(keras.Model):
    """It has two optimizers, and no `call`."""

    def __init__(self):
        super().__init__()
        self.maker, self.judge = (
            keras.Sequential([keras.Input((3,)), layers.Dense(n)]) for n in (3, 1)
        )
        self.for_maker, self.for_judge = keras.optimizers.SGD(0.1), keras.optimizers.SGD(0.2)
        self.built = True

    def train_step(self, x):
        def step(net, optimizer, sign):
            def gap(_):
                return sign * ops.mean(self.judge(self.maker(x)) - self.judge(x))

            loss, gradients = keras_keratin.value_and_grad(gap)(net.trainable_weights)
            optimizer.apply(gradients, net.trainable_weights)
            return loss

        return {"a": step(self.judge, self.for_judge, 1), "b": step(self.maker, self.for_maker, -1)}


def test_a_model_that_is_only_a_step(tmp_path):
    model = Rivals()
    model.compile()
    model.fit(X, verbose=0)
    functions, parameters = exported(model, tmp_path, train=True, max_batch_size=4)
    assert [*functions] == ["train"]
    assert {"set_for_maker_learning_rate", "set_for_judge_learning_rate"} < parameters.keys()
    for _ in range(2):
        assert_allclose(functions["train"]([X]), [*map(float, model.train_step(X).values())], 1e-5)


def stateful():
    rnns = [layers.LSTM(2, stateful=True, return_sequences=True), layers.GRU(2, stateful=True)]
    return keras.Sequential([keras.Input((4, 3), batch_size=1), *rnns])


def test_states_are_reset_and_loaded(tmp_path):
    model, twin = stateful(), stateful()
    from_zeros = model(X[None])
    functions, parameters = exported(model, tmp_path)
    keras_keratin.load_checkpoint(twin, tmp_path / "net.safetensors")
    assert_allclose(twin(X[None]), model(X[None]), 1e-6)
    assert parameters["reset"] == []
    functions["reset"]([])
    assert_allclose(functions["predict"]([X[None]])[0], from_zeros, 1e-5)


def test_variables_keep_the_names_of_the_first_release(tmp_path):
    model = stateful()
    model.compile(
        keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD()), "mse", metrics=["mae"]
    )
    exported(model, tmp_path, train=True)
    others = {name for name in load_file(tmp_path / "net.safetensors") if "_cell/" not in name}
    states = {f"unowned/rnn_state{number}" for number in ("", "_1", "_2")}
    assert others == states | {f"optimizer/{i}" for i in (2, 3, 4, 5)}
    keratin.emit_object(tmp_path / "net", cpu="native")  # from the saved graph
    assert 'The learning rate, which is the variable "optimizer/5"' in header(tmp_path)


def test_functions_share_an_object_and_its_variables(tmp_path):
    dense, optimizer = layers.Dense(1), keras.optimizers.SGD(0.1)
    dense.build((None, 3))

    @keras_keratin.function
    def learn(x, reward):
        gradient = keras_keratin.value_and_grad(lambda _: -ops.mean(dense(x)) * reward)
        optimizer.apply(gradient(dense.trainable_weights)[1], dense.trainable_weights)

    def evaluate(x, total):
        return dense(x), total + ops.sum(dense(x))

    specs = [InputSpec("float32", (None, 3)), InputSpec("float32", ())]
    functions, parameters = exported(
        {"learn": learn, "evaluate": evaluate},
        tmp_path,
        input_signature={"learn": specs, "evaluate": specs},
        states={"evaluate": 1},
        max_batch_size=4,
        owner=dense,
    )
    assert parameters["learn"] == ["batch", "x", "reward"]
    assert parameters["evaluate"] == ["batch", "x", "output", "state"]
    assert "set_learning_rate" in parameters
    assert {"kernel", "bias"} < load_file(tmp_path / "net.safetensors").keys()
    functions["learn"]([X, 2])
    learn(X, np.float32(2))
    for found, wanted in zip(functions["evaluate"]([X, 1]), evaluate(X, 1), strict=True):
        assert_allclose(found, wanted, 1e-5)


@pytest.mark.parametrize(
    ("thing", "options", "reason"),
    [
        (ops.tanh, {}, "needs an input_signature"),
        (ops.tanh, {"train": True}, "go with a model"),
        ({"f": ops.tanh}, {"input_signature": [InputSpec("float32", ())]}, "dicts as well"),
        ({"f": ops.tanh}, {"states": {"g": 1}}, "no function 'g'"),
        (lambda a: a, {"input_signature": InputSpec("int32", (1, None))}, "maxima={'a_1': N}"),
    ],
)
def test_bad_requests_for_functions(tmp_path, thing, options, reason):
    with pytest.raises(ValueError, match=reason):
        keras_keratin.export(thing, tmp_path / "net", **options)
    assert not [*tmp_path.iterdir()]


def test_the_graph_marks_what_keras_trains(tmp_path):
    frozen, norm = layers.Dense(2, trainable=False), layers.BatchNormalization(name="norm")
    model = keras.Sequential([keras.Input((3,)), frozen, norm])
    model.compile("adam", "mse")
    keras_keratin.export(model, tmp_path / "net", train=True, cpu="native")
    keratin.clear_session()
    keratin.load_graph(tmp_path / "net.ktg")
    assert {x.name for x in keratin.trainable_variables()} == {"norm/gamma", "norm/beta"}
