"""The chart: each contestant's share of the FMA peak, one scale for all the workloads."""

from collections.abc import Iterator

from compare.race import Outcome
from compare.tables import contestants_in
from compare.workers import ENTRIES

COLOURS = dict(zip(ENTRIES, ("#d55e00", "#0072b2", "#009e73", "#8fd3bd", "#888888"), strict=False))
WIDTH, LEFT, PLOT_WIDTH, TOP, BAR, GAP = 790, 140, 520, 84, 8, 14


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" font-weight="{weight}">{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:.1f}" height="{height:g}" fill="{colour}"/>'


def group_height(outcome: Outcome) -> int:
    return BAR * len(outcome.seconds) + GAP


def draw_frame(names: list[str], bottom: int, full_scale: int) -> Iterator[str]:
    yield text(12, 22, "Share of the measured FMA peak (longer is faster)", weight="bold")
    for i, name in enumerate(names):
        yield box(LEFT + 110 * i, 37, 10, 10, COLOURS[name])
        yield text(LEFT + 110 * i + 14, 46, ENTRIES[name].title)
    for percent in range(0, full_scale + 1, 20):
        x = LEFT + PLOT_WIDTH * percent // full_scale
        yield box(x, TOP - 8, 1, bottom - TOP, "#dddddd")
        yield text(x, TOP - 14, f"{percent}%", "middle")
    yield text(WIDTH - 12, TOP - 28, "Against the", "end")
    yield text(WIDTH - 12, TOP - 14, "fastest peer", "end")


def draw_group(outcome: Outcome, top: int, full_scale: int) -> Iterator[str]:
    baseline = top + BAR * len(outcome.seconds) // 2 + 4
    yield text(LEFT - 8, baseline, outcome.workload, "end")
    yield text(WIDTH - 12, baseline, f"{outcome.speedup():.2f}x", "end", "bold")
    for i, name in enumerate(outcome.seconds):
        width = max(PLOT_WIDTH * 100 * outcome.share_of_peak(name) / full_scale, 1)
        yield box(LEFT, top + BAR * i, width, BAR - 1, COLOURS[name])


def draw(outcomes: list[Outcome]) -> str:
    # An algorithm that saves multiplications, as Winograd's does, can pass 100%.
    largest = max(it.share_of_peak(name) for it in outcomes for name in it.seconds)
    full_scale = max(100, 20 * (int(largest * 5) + 1))
    height = TOP + sum(map(group_height, outcomes))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}"'
        f' width="{WIDTH}" font-family="sans-serif" font-size="12">',
        box(0, 0, WIDTH, height, "white"),
        *draw_frame(contestants_in(outcomes), height, full_scale),
    ]
    top = TOP
    for outcome in outcomes:
        lines += draw_group(outcome, top, full_scale)
        top += group_height(outcome)
    return "\n".join([*lines, "</svg>\n"])
