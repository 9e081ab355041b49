"""The results as tables, for a terminal or in Markdown."""

from collections.abc import Iterable
from statistics import geometric_mean
from typing import TypeAlias

from compare.race import Outcome
from compare.targets import Target
from compare.workers import ENTRIES, JAX, KERATIN

Table: TypeAlias = list[list[str]]  # the first row is the heading

WORDY_COLUMNS = ("Workload", "Target", "Verdict")


def contestants_in(outcomes: list[Outcome]) -> list[str]:
    return [name for name in ENTRIES if any(name in it.seconds for it in outcomes)]


def number(value: float | None, unit: float) -> str:
    """At least three significant digits."""
    if value is None:
        return ""
    value /= unit
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def speed_table(outcomes: list[Outcome]) -> Table:
    names = contestants_in(outcomes)
    titles = [f"{ENTRIES[name].title} us" for name in names]
    table = [["Workload", "Threads", *titles, "Speed-up", "Of peak", "Difference"]]
    for it in outcomes:
        times = [number(it.seconds.get(name), 1e-6) for name in names]
        ratios = [f"{it.speedup():.2f}x", f"{it.share_of_peak():.1%}", f"{it.difference:.0e}"]
        table.append([it.workload, str(it.threads), *times, *ratios])
    for kind in ("train-", "infer-"):
        group = [it for it in outcomes if it.workload.startswith(kind)]
        if len(group) > 1:
            speedup = geometric_mean(it.speedup() for it in group)
            share = geometric_mean(it.share_of_peak() for it in group)
            blanks = [""] * (1 + len(names))
            table.append([f"{kind} geometric mean", *blanks, f"{speedup:.2f}x", f"{share:.1%}", ""])
    return table


def cost_table(outcomes: list[Outcome]) -> Table:
    table = [
        ["Workload", "Keratin first step ms", "JAX ms", "Speed-up", "Keratin KiB", "XLA KiB"],
    ]
    for it in outcomes:
        ours, theirs = it.debuts[KERATIN], it.debuts.get(JAX)
        table.append(
            [
                it.workload,
                number(ours.seconds, 1e-3),
                number(theirs.seconds, 1e-3) if theirs else "",
                f"{it.compile_speedup:.1f}x" if theirs else "",
                number(ours.memory_bytes, 1024),
                number(theirs.memory_bytes, 1024) if theirs else "",
            ]
        )
    return table


def target_table(targets: Iterable[Target]) -> Table:
    table = [["Target", "Limit", "Worst", "Verdict"]]
    for it in targets:
        limit = f"{'<=' if it.is_ceiling else '>='} {it.form.format(it.limit)}"
        table.append([it.title, limit, it.form.format(it.worst) if it.figures else "", it.verdict])
    return table


def as_text(table: Table) -> str:
    forms = [
        f"{'<' if column[0] in WORDY_COLUMNS else '>'}{max(map(len, column))}"
        for column in zip(*table, strict=True)
    ]
    return "\n".join("  ".join(map(format, row, forms)).rstrip() for row in table)


def as_markdown(table: Table) -> str:
    heading, *rows = table
    rule = ["---" if title in WORDY_COLUMNS else "---:" for title in heading]
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *rows))
