"""The project's targets for speed, each judged if the run has what it needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from compare.compiling import CompileSeconds
from compare.models import MODELS, ON_ONE_THREAD, is_training
from compare.race import Outcome
from compare.workers import ENTRIES, JAX, KERATIN, ONNX_RUNTIME, TORCH

TRAINING = [name for name in MODELS if is_training(name)]
VISION = ["infer-dscnn", "infer-mobilenetv2", "infer-resnet50"]


@dataclass(frozen=True)
class Target:
    title: str
    figures: dict[str, float]  # by workload
    expected: int  # how many figures a full run has
    limit: float
    form: str = "{:.2f}x"
    is_ceiling: bool = False

    @property
    def worst(self) -> float:
        return (max if self.is_ceiling else min)(self.figures.values())

    @property
    def verdict(self) -> str:
        misses = [
            f"{workload} {self.form.format(figure)}" if self.expected > 1 else ""
            for workload, figure in self.figures.items()
            if (figure > self.limit if self.is_ceiling else figure < self.limit)
        ]
        if misses:
            return f"MISSED {', '.join(misses)}".strip()
        if len(self.figures) == self.expected:
            return "met"
        return (
            f"met by the {len(self.figures)} of {self.expected} run" if self.figures else "not run"
        )


def each_and_mean(
    title: str, figures: dict[str, float], expected: int, each: float, mean: float
) -> Iterator[Target]:
    yield Target(title, figures, expected, each)
    means = {"mean": geometric_mean(figures.values())} if len(figures) == expected else {}
    yield Target("Their geometric mean", means, 1, mean)


def second_process_target(resnet50: CompileSeconds | None) -> Target:
    shares = {"train-resnet50": resnet50.second / resnet50.first} if resnet50 else {}
    title = "ResNet-50's training step in a second process"
    return Target(title, shares, 1, 1 / 3, "{:.0%} of the first", is_ceiling=True)


def judge(outcomes: list[Outcome], resnet50: CompileSeconds | None) -> Iterator[Target]:
    def among(workloads: list[str], peer: str = KERATIN) -> list[Outcome]:
        return [it for it in outcomes if it.workload in workloads and peer in it.seconds]

    speedups = {it.workload: it.speedup() for it in among(TRAINING)}
    absent = [ENTRIES[it].title for it in (JAX, TORCH) if speedups and not among(TRAINING, it)]
    title = "Training, against the fastest peer"
    if absent:
        title += f" (without {' and '.join(absent)})"
    yield from each_and_mean(title, speedups, len(TRAINING), each=1.15, mean=1.6)

    speedups = {it.workload: it.speedup(ONNX_RUNTIME) for it in among(VISION, ONNX_RUNTIME)}
    yield from each_and_mean(
        "Vision inference, against ONNX Runtime", speedups, len(VISION), each=0.9, mean=1.0
    )

    shares = {it.workload: it.share_of_peak() for it in among([*ON_ONE_THREAD])}
    yield Target("Small inference, share of peak", shares, len(ON_ONE_THREAD), 0.4, "{:.1%}")

    speedups = {it.workload: it.compile_speedup for it in among(TRAINING, JAX)}
    yield Target("First training step, against JAX", speedups, len(TRAINING), 3)

    seconds = {"train-resnet50": resnet50.first} if resnet50 else {}
    yield Target("Compiling ResNet-50's training step", seconds, 1, 10, "{:.1f} s", is_ceiling=True)

    yield second_process_target(resnet50)

    # In inference Keratin's figure is mostly packed weights, which XLA's leaves out.
    sizes = {
        it.workload: (it.debuts[KERATIN].memory_bytes or 0) / (it.debuts[JAX].memory_bytes or 1)
        for it in among(TRAINING, JAX)
    }
    yield Target("Training memory, over XLA's", sizes, len(TRAINING), 1, is_ceiling=True)
