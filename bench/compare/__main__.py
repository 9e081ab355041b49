"""Times Keratin against its peers, after checking that they compute the same thing."""

import argparse
import os
import signal
import sys
from importlib.metadata import version
from pathlib import Path

from compare import chart, keras_report, memory, onnx_report, tables
from compare.compiling import compile_twice
from compare.library import load, pose_problem
from compare.models import MODELS, ON_ONE_THREAD, is_training
from compare.race import Disagreement, Outcome, race
from compare.targets import judge
from compare.workers import COMPILED_TORCH, ENTRIES, IMPORTED, KERATIN, WorkerError

CHECKOUT = Path(__file__).parents[2]
ON_KERAS = [name for name, entry in ENTRIES.items() if entry.keras_backend]
PEERS = [name for name in ENTRIES if name not in (KERATIN, IMPORTED, *ON_KERAS)]

LEGEND = """\
A time is of one step, in the best of {rounds} interleaved rounds. Keratin is called from C and the
peers from Python, and all flush denormals. The speed-up is over the fastest peer. The peak is
{peak:.0f} GFLOP/s a core, with {instructions}. The difference is the largest between Keratin's
results and a peer's, relative to their size. A first step includes building or tracing the graph
and compiling it, but not loading the framework; in training it is the best of three processes.
Keratin's memory is its workspace, one thread's scratch and its packed weights; XLA's is its
temporary bytes. Versions: {versions}."""


def peers_for(workload: str, peers: list[str]) -> list[str]:
    if peers == ON_KERAS and not is_training(workload):
        return []
    return [name for name in peers if ENTRIES[name].trains or not is_training(workload)]


def parse_arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"default: all of {', '.join(MODELS)}")
    add("--peers", default=",".join(PEERS), metavar="A,B", help="default: %(default)s")
    add("--no-torch-compile", action="store_true", help="skip the peer that compiles for minutes")
    add("--keras", action="store_true", help="time the Keras backend against Keras on JAX instead")
    add("--rounds", type=int, default=30, metavar="N", help="turns for each; default: %(default)s")
    add("--threads", type=int, default=min(cores, 2), metavar="N", help="default: %(default)s")
    add("--onnx", action="store_true", help="time imported ONNX models instead, minilm among them")
    add("--sorts", action="store_true", help="time sort, argsort and top_k against NumPy instead")
    add("--memory", action="store_true", help=f"measure {', '.join(memory.WORKLOADS)} instead")
    add("--models", type=Path, metavar="FOLDER", help="for --memory; default: build/onnx-models")
    add("--markdown", action="store_true", help="print the tables in Markdown")
    add("--chart", type=Path, metavar="SVG", help="default: docs/performance.svg, in a full run")
    add("--library", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()

    arguments.peers = arguments.peers.split(",")
    if arguments.sorts and (
        arguments.onnx or arguments.keras or arguments.chart or arguments.workloads
    ):
        parser.error("--sorts has its own workloads, and no chart")
    if arguments.memory and (
        arguments.onnx or arguments.keras or arguments.sorts or arguments.chart
    ):
        parser.error("--memory has its own workloads, and no chart")
    if arguments.models and not arguments.memory:
        parser.error("--models goes with --memory")
    if arguments.onnx and (arguments.keras or arguments.chart):
        parser.error("--onnx goes with neither --keras nor --chart")
    workloads = onnx_report.WORKLOADS if arguments.onnx else [*MODELS]
    if arguments.memory:
        workloads = memory.WORKLOADS
    for chosen, known in ((arguments.workloads, workloads), (arguments.peers, PEERS)):
        for name in chosen:
            if name not in known:
                parser.error(f"'{name}' is none of {', '.join(known)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not 1 <= arguments.threads <= cores:
        parser.error(f"--threads must be from 1 to {cores}, the number of cores")
    if arguments.chart and not arguments.chart.parent.is_dir():
        parser.error(f"there is no folder {arguments.chart.parent} for the chart")
    skipped = COMPILED_TORCH if arguments.no_torch_compile else None
    arguments.peers = [name for name in PEERS if name in arguments.peers and name != skipped]
    if arguments.keras:
        if arguments.chart:
            parser.error("--keras has no chart")
        arguments.peers = ON_KERAS
    if not arguments.peers:
        parser.error("no peer is left")
    for workload in [] if arguments.memory else arguments.workloads:
        if not peers_for(workload, arguments.peers):
            parser.error(f"none of the chosen peers runs {workload}")
    return arguments


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_workload(workload: str, arguments: argparse.Namespace) -> Outcome | None:
    peers = peers_for(workload, arguments.peers)
    threads = 1 if workload in ON_ONE_THREAD else arguments.threads
    library, rounds = arguments.library, arguments.rounds
    try:
        if arguments.onnx:
            return onnx_report.race_imported(library, workload, threads, rounds)
        outcome = race(pose_problem(library, workload, threads), peers, rounds)
    except (Disagreement, WorkerError) as error:
        note(f"{workload}: FAILED: {error}")
        return None
    lead = f"{outcome.speedup():.2f}x {ENTRIES[outcome.fastest_peer].title}"
    note(f"{workload}: {'timed' if arguments.keras else lead}")
    return outcome


def report(outcomes: list[Outcome], arguments: argparse.Namespace) -> None:
    render = tables.as_markdown if arguments.markdown else tables.as_text
    if arguments.keras:
        print(*map(render, keras_report.tables(outcomes)), sep="\n\n", end="\n\n")
        versions = ", ".join(f"{name} {version(name)}" for name in ("keras", "jax"))
        print(keras_report.LEGEND.format(rounds=arguments.rounds, versions=versions))
        return

    if arguments.onnx:
        print(*map(render, onnx_report.tables(outcomes)), sep="\n\n", end="\n\n")
        versions = ", ".join(f"{name} {version(name)}" for name in ("torch", "onnxruntime"))
        print(onnx_report.LEGEND.format(rounds=arguments.rounds, versions=versions))
        return

    library = load(arguments.library)
    resnet50 = None if arguments.workloads else compile_twice(arguments.library, "train-resnet50")

    print(render(tables.speed_table(outcomes)), end="\n\n")
    print(render(tables.cost_table(outcomes)), end="\n\n")
    print(render(tables.target_table(judge(outcomes, resnet50))), end="\n\n")
    packages = dict.fromkeys(name.removesuffix("-compile") for name in arguments.peers)
    print(
        LEGEND.format(
            rounds=arguments.rounds,
            peak=max(it.peak for it in outcomes) / 1e9,
            instructions=library.peak_instruction_set().decode(),
            versions=", ".join(f"{name} {version(name)}" for name in packages),
        )
    )


def report_sorts(arguments: argparse.Namespace) -> None:
    from compare import sorts  # It loads the binding, which no other report needs.

    render = tables.as_markdown if arguments.markdown else tables.as_text
    print(render(sorts.table(arguments.rounds)), end="\n\n")
    print(sorts.LEGEND.format(rounds=arguments.rounds, version=version("numpy")))


def report_memory(arguments: argparse.Namespace) -> None:
    build = arguments.library.parents[1]
    models = arguments.models or build / "onnx-models"
    meter = memory.Meter(build / "src/cli/keratin", models, arguments.threads)
    render = tables.as_markdown if arguments.markdown else tables.as_text
    for table in meter.tables(arguments.workloads or memory.WORKLOADS):
        print(render(table), end="\n\n", flush=True)
    print(memory.LEGEND.format(threads=arguments.threads))


def main() -> int:
    """Fails if a workload could not be timed. A missed target is only reported."""
    arguments = parse_arguments()
    os.environ["KERATIN_CACHE"] = "off"  # or a first step would not include compiling
    if arguments.sorts:
        report_sorts(arguments)
        return 0
    if arguments.memory:
        report_memory(arguments)
        return 0
    # Unwinding ends the workers, which are stopped and would not notice that the driver has gone.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if policy := os.environ.get("OMP_WAIT_POLICY"):
        note(f"OMP_WAIT_POLICY is {policy}, which changes the times of Keratin and PyTorch.")

    usual = onnx_report.WORKLOADS if arguments.onnx else MODELS
    workloads = [
        it for it in dict.fromkeys(arguments.workloads or usual) if peers_for(it, arguments.peers)
    ]
    outcomes = [it for workload in workloads if (it := run_workload(workload, arguments))]
    if not outcomes:
        return 1
    report(outcomes, arguments)

    is_full = len(outcomes) == len(MODELS) and {*arguments.peers, COMPILED_TORCH} == {*PEERS}
    if path := arguments.chart or (CHECKOUT / "docs/performance.svg" if is_full else None):
        path.write_text(chart.draw(outcomes))
        note(f"The chart is in {path}.")
    return 0 if len(outcomes) == len(workloads) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
