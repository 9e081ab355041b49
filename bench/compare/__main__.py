"""Times Keratin against its peers, after checking that they compute the same thing."""

import argparse
import os
import signal
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from compare import chart, keras_report, memory, modes, onnx_report, tables
from compare.compiling import compile_twice
from compare.library import load, pose_problem
from compare.models import MODELS, ON_ONE_THREAD, is_training
from compare.modes.mode import Bench, Mode
from compare.race import Disagreement, Outcome, race
from compare.targets import judge
from compare.workers import (
    COMPILED_TORCH,
    CPU_LIMITS,
    ENTRIES,
    IMPORTED,
    KERATIN,
    OPENVINO,
    WorkerError,
    note,
)

CHECKOUT = Path(__file__).parents[2]
ON_KERAS = [name for name, entry in ENTRIES.items() if entry.keras_backend]
PEERS = [name for name in ENTRIES if name not in (KERATIN, IMPORTED, OPENVINO, *ON_KERAS)]
ROUNDS = 30
LIBRARY_IN_BUILD = "bench/libkeratin-workloads.so"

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


def add_modes(parser: argparse.ArgumentParser) -> None:
    about = "Any number of these run in place of the usual report. WORKLOAD picks among theirs."
    add = parser.add_argument_group("modes", about).add_argument
    for mode in modes.FULL:
        add(f"--{mode.flag}", action="store_true", help=f"{mode.help}: {', '.join(mode.workloads)}")
    add("--full", action="store_true", help="all of the modes above")
    add("--against", type=Path, metavar="BUILD", help=modes.AGAINST.help)


def choose_modes(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    arguments.modes = [it for it in modes.FULL if arguments.full or getattr(arguments, it.flag)]
    if arguments.against:
        arguments.modes.append(modes.AGAINST)
        if not (arguments.against / LIBRARY_IN_BUILD).is_file():
            parser.error(f"there is no {arguments.against / LIBRARY_IN_BUILD}")
    is_other = arguments.keras or arguments.onnx or arguments.sorts or arguments.memory
    if arguments.modes and (is_other or arguments.chart or arguments.peers != ",".join(PEERS)):
        parser.error(
            "a mode goes with none of --keras, --onnx, --sorts, --memory, --chart, --peers"
        )
    if arguments.cpu and (is_other or arguments.against):
        parser.error("--cpu goes with none of --keras, --onnx, --sorts, --memory, --against")


def parse_arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"default: all of {', '.join(MODELS)}")
    add("--peers", default=",".join(PEERS), metavar="A,B", help="default: %(default)s")
    add("--no-torch-compile", action="store_true", help="skip the peer that compiles for minutes")
    add("--keras", action="store_true", help="time the Keras backend against Keras on JAX instead")
    add("--rounds", type=int, metavar="N", help=f"turns for each; default: {ROUNDS}, or a mode's")
    add("--threads", type=int, default=min(cores, 2), metavar="N", help="default: %(default)s")
    add("--onnx", action="store_true", help="time imported ONNX models instead, minilm among them")
    add("--sorts", action="store_true", help="time sort, argsort and top_k against NumPy instead")
    add("--memory", action="store_true", help=f"measure {', '.join(memory.WORKLOADS)} instead")
    add("--models", type=Path, metavar="FOLDER", help="of exports; default: build/onnx-models")
    add("--cpu", choices=CPU_LIMITS, help="hold all but ONNX Runtime to this instruction set")
    add("--markdown", action="store_true", help="print the tables in Markdown")
    add("--chart", type=Path, metavar="SVG", help="default: docs/performance.svg, in a full run")
    add("--library", type=Path, required=True, help=argparse.SUPPRESS)
    add_modes(parser)
    arguments = parser.parse_args()

    choose_modes(parser, arguments)
    arguments.peers = arguments.peers.split(",")
    if arguments.sorts and (
        arguments.onnx or arguments.keras or arguments.chart or arguments.workloads
    ):
        parser.error("--sorts has its own workloads, and no chart")
    if arguments.memory and (
        arguments.onnx or arguments.keras or arguments.sorts or arguments.chart
    ):
        parser.error("--memory has its own workloads, and no chart")
    if arguments.models and not (arguments.memory or arguments.modes):
        parser.error("--models goes with --memory or a mode")
    if arguments.onnx and (arguments.keras or arguments.chart):
        parser.error("--onnx goes with neither --keras nor --chart")
    workloads = onnx_report.WORKLOADS if arguments.onnx else [*MODELS]
    if arguments.memory:
        workloads = memory.WORKLOADS
    if arguments.modes:
        workloads = [*dict.fromkeys(it for mode in arguments.modes for it in mode.workloads)]
    for chosen, known in ((arguments.workloads, workloads), (arguments.peers, PEERS)):
        for name in chosen:
            if name not in known:
                parser.error(f"'{name}' is none of {', '.join(known)}")
    if arguments.rounds is not None and arguments.rounds < 1:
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
    for workload in [] if arguments.memory or arguments.modes else arguments.workloads:
        if not peers_for(workload, arguments.peers):
            parser.error(f"none of the chosen peers runs {workload}")
    return arguments


def run_workload(workload: str, arguments: argparse.Namespace) -> Outcome | None:
    peers = peers_for(workload, arguments.peers)
    threads = 1 if workload in ON_ONE_THREAD else arguments.threads
    library, rounds = arguments.library, arguments.rounds
    try:
        if arguments.onnx:
            return onnx_report.race_imported(library, workload, threads, rounds)
        problem = replace(pose_problem(library, workload, threads), cpu=arguments.cpu)
        outcome = race(problem, peers, rounds)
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
    meter = memory.Meter(build / "src/cli/keratin", arguments.models, arguments.threads)
    render = tables.as_markdown if arguments.markdown else tables.as_text
    for table in meter.tables(arguments.workloads or memory.WORKLOADS):
        print(render(table), end="\n\n", flush=True)
    print(memory.LEGEND.format(threads=arguments.threads))


def report_mode(mode: Mode, arguments: argparse.Namespace) -> bool:
    """Returns whether everything was timed."""
    chosen = dict.fromkeys(arguments.workloads or mode.workloads)
    if not (workloads := [it for it in chosen if it in mode.workloads]):
        return True
    bench = Bench(
        library=arguments.library,
        models=arguments.models,
        threads=arguments.threads,
        rounds=arguments.rounds or mode.rounds,
        cpu=arguments.cpu,
        with_torch_compile=not arguments.no_torch_compile,
        other_library=arguments.against and (arguments.against / LIBRARY_IN_BUILD).resolve(),
    )
    result = mode.run(bench, workloads)
    render = tables.as_markdown if arguments.markdown else tables.as_text
    print(*map(render, result.tables), result.legend, sep="\n\n", end="\n\n", flush=True)
    return not bench.failures


def main() -> int:
    """Fails if a workload could not be timed. A missed target is only reported."""
    arguments = parse_arguments()
    os.environ["KERATIN_CACHE"] = "off"  # or a first step would not include compiling
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # Unwinding ends the workers, which are stopped and would not notice that the driver has gone.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if policy := os.environ.get("OMP_WAIT_POLICY"):
        note(f"OMP_WAIT_POLICY is {policy}, which changes the times of Keratin and PyTorch.")
    if arguments.cpu:
        print(f"All but ONNX Runtime are held to {arguments.cpu}.\n")

    arguments.models = arguments.models or arguments.library.parents[1] / "onnx-models"
    if arguments.modes:
        timed = [report_mode(mode, arguments) for mode in arguments.modes]
        return 0 if all(timed) else 1
    arguments.rounds = arguments.rounds or ROUNDS
    if arguments.sorts:
        report_sorts(arguments)
        return 0
    if arguments.memory:
        report_memory(arguments)
        return 0

    usual = onnx_report.WORKLOADS if arguments.onnx else MODELS
    workloads = [
        it for it in dict.fromkeys(arguments.workloads or usual) if peers_for(it, arguments.peers)
    ]
    outcomes = [it for workload in workloads if (it := run_workload(workload, arguments))]
    if not outcomes:
        return 1
    report(outcomes, arguments)

    is_full = len(outcomes) == len(MODELS) and {*arguments.peers, COMPILED_TORCH} == {*PEERS}
    usual_chart = CHECKOUT / "docs/performance.svg" if is_full and not arguments.cpu else None
    if path := arguments.chart or usual_chart:
        path.write_text(chart.draw(outcomes))
        note(f"The chart is in {path}.")
    return 0 if len(outcomes) == len(workloads) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
