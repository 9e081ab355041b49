"""TensorBoard's own reader, which checks every checksum, returns the values that were written."""

import os
import re
import subprocess
import time

import cffi
import numpy as np
import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.util.tensor_util import make_ndarray

ffi = cffi.FFI()
ffi.cdef("""
    typedef struct { int dtype; int32_t rank; const int64_t *shape; void *data; } kt_buffer;
    void *kt_summary_open(const char *, void *);
    int kt_summary_scalar(void *, const char *, int64_t, double, void *);
    int kt_summary_histogram(void *, const char *, int64_t, const kt_buffer *, void *);
    void kt_summary_close(void *);
""")
lib = ffi.dlopen(os.environ["KERATIN_SUMMARY"])
DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 bfloat16 f4 f8"


class Run:
    def __init__(self, folder):
        self.folder = str(folder)
        self.open()

    def open(self):
        self.summary = ffi.gc(
            lib.kt_summary_open(self.folder.encode(), ffi.NULL), lib.kt_summary_close
        )

    def scalar(self, tag, step, value):
        assert lib.kt_summary_scalar(self.summary, tag.encode(), step, value, ffi.NULL) == 0

    def histogram(self, values, dtype="f8"):
        """Writes the values, and returns what TensorBoard reads."""
        if dtype == "bfloat16":
            data = (np.array(values, "f4").view("u4") >> 16).astype("u2")
        else:
            data = np.array(values, dtype)
        shape = ffi.new("int64_t[]", data.shape)
        code = 1 + DTYPES.split().index(dtype)
        buffer = ffi.new("kt_buffer *", [code, data.ndim, shape, ffi.from_buffer(data)])
        assert lib.kt_summary_histogram(self.summary, b"w", 7, buffer, ffi.NULL) == 0
        event = read(self.folder).Histograms("w")[-1]
        assert event.step == 7
        return event.histogram_value


def read(folder):
    keep_all = {event_accumulator.SCALARS: 0, event_accumulator.HISTOGRAMS: 0}
    return event_accumulator.EventAccumulator(str(folder), keep_all).Reload()


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path / "new folder/été//run/")


@pytest.mark.parametrize("tag", ["loss", "perte/été € 🙂", "x" * 1024], ids=len)
def test_scalars_come_back_while_the_file_is_open(run, tag):
    steps = [-3, 0, 1, 127, 128, 2**31, 2**40, 2**63 - 1]
    values = [0.1, 0.0, -2.5, 1e-40, 3e38, np.inf, -np.inf, np.nan]
    before = time.time()
    for step, value in zip(steps, values, strict=True):
        run.scalar(tag, step, value)
    after = time.time()
    reader = read(run.folder)
    events = reader.Scalars(tag)
    assert reader.file_version == 2
    assert [event.step for event in events] == steps
    np.testing.assert_array_equal([event.value for event in events], np.float32(values))
    assert all(before - 1e-6 <= event.wall_time <= after + 1e-6 for event in events)


def test_a_run_that_restarts_continues_its_curve(run):
    for step in range(12):
        run.scalar("loss", step, step / 4)
        run.open()
    assert [event.value for event in read(run.folder).Scalars("loss")] == list(np.arange(12) / 4)


def test_a_histogram_is_numpys(run):
    values = np.random.default_rng(0).normal(1, 3, (50, 7, 3))
    counts, edges = np.histogram(values, 30)
    found = run.histogram(values)
    assert found.bucket == list(counts)
    np.testing.assert_allclose(found.bucket_limit, edges[1:], rtol=1e-12)
    assert (found.min, found.max, found.num) == (values.min(), values.max(), values.size)
    np.testing.assert_allclose([found.sum, found.sum_squares], [values.sum(), (values**2).sum()])

    # What the dashboard draws: a row of left edge, right edge and count for each bucket.
    dashboard = plugin_event_accumulator.EventAccumulator(run.folder).Reload()
    assert dashboard.SummaryMetadata("w").plugin_data.plugin_name == "histograms"
    rows = make_ndarray(dashboard.Tensors("w")[0].tensor_proto)
    np.testing.assert_allclose(rows, np.stack([edges[:-1], edges[1:], counts], 1), rtol=1e-6)


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_every_dtype_is_counted(run, dtype):
    if dtype == "?":
        values = [0, 1, 1]
    elif dtype[0] in "iu":
        values = [np.iinfo(dtype).min, 1, np.iinfo(dtype).max]
    else:
        values = [-1.5, 0.25, 96]
    found = run.histogram(values, dtype)
    assert (found.min, found.max) == (float(values[0]), float(values[-1]))
    assert found.bucket == list(np.histogram(np.float64(values), 30)[0])


@pytest.mark.parametrize(
    ("values", "counts"),
    [
        ([], [0]),
        (2.5, [1]),
        ([2.5, 2.5, 2.5], [3]),
        ([np.nan, np.inf], [0]),
        ([np.nan, 1, -np.inf, 2, np.inf], [1, *[0] * 28, 1]),
        ([-1.7e308, 1e300, 1.7e308], [1, *[0] * 14, 1, *[0] * 13, 1]),
        ([0, 5e-324], [2]),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")  # in TensorBoard's percentiles, near 1e308
def test_odd_histograms(run, values, counts):
    found = run.histogram(values)
    assert found.bucket == counts
    assert found.num == sum(counts)
    assert np.isfinite(found.bucket_limit).all()
    assert found.bucket_limit == sorted(found.bucket_limit)


def test_a_sample_logs_what_it_prints(tmp_path):
    subprocess.run([os.environ["KERATIN_MAKE_DATASET"], tmp_path], check=True)
    command = [os.environ["KERATIN_SAMPLE"], tmp_path, "--logdir", tmp_path / "logs", "2"]
    printed = subprocess.check_output(command, text=True)
    reader = read(tmp_path / "logs")

    def logged(tag):
        return [f"{event.value:.4f}" for event in reader.Scalars(tag)]

    assert logged("epoch_loss") == re.findall(r"loss (\S+)", printed)
    assert logged("test_accuracy") == re.findall(r"accuracy: (\S+)", printed)
    assert [event.step for event in reader.Scalars("batch_loss")] == list(range(1, 13))
    weights = reader.Tags()["histograms"]
    assert {name.rsplit("/")[-1] for name in weights} >= {"kernel", "bias"}
    first, second = reader.Histograms(weights[0])
    assert first.histogram_value != second.histogram_value
