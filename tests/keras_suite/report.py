"""Prints the tables of docs/keras.md: report.py RESULTS_FOLDER."""

import json
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

OPS_FILES = "core", "numpy", "nn", "math", "image", "linalg"
REASONS_SHOWN = 4


def kind_of(test):
    """What a test of the ops checks, by the name of its class."""
    group = test.partition("::")[2].partition("::")[0].lower()
    if not test.startswith("ops/"):
        return "values"
    if "dtype" in group:
        return "dtypes"
    return "symbolic shapes" if re.search("(static|dynamic)shape", group) else "values"


def row_of(test, is_jit):
    folder, name = test.partition("::")[0].split("/")[:2]
    if folder == "ops":
        name = name.removesuffix("_test.py")
        row = f"`ops/{name}`, {kind_of(test)}" if name in OPS_FILES else "`ops`, other files"
    else:
        row = f"`{folder}/{name}`" if folder == "backend" else f"`{folder}`"
    return row + ", compiled" * is_jit


def read(folder):
    """The outcome and reason of each test in each row. A newer file overrides an older one."""
    rows = defaultdict(dict)
    for path in sorted(folder.glob("*.jsonl"), key=lambda path: path.stat().st_mtime):
        for test, outcome, reason in map(json.loads, path.read_text().splitlines()):
            first_line = " ".join(reason.strip().partition("\n")[0].split())
            rows[row_of(test, path.stem.endswith(".jit"))][test] = outcome, first_line
    return dict(sorted(rows.items()))


def commonest(reasons):
    shown = Counter(reasons).most_common(REASONS_SHOWN)
    rest = len(reasons) - sum(count for _, count in shown)
    parts = [f"{reason[:90]} ({count})" for reason, count in shown]
    return "; ".join(parts + [f"others ({rest})"] * bool(rest)).replace("|", "\\|")


def main(folder):
    rows = read(Path(folder))
    print("| Tests | Passed | Failed | Skipped | Passed, of those not skipped |")
    print("|---|--:|--:|--:|--:|")
    for row, tests in rows.items():
        counts = Counter(outcome for outcome, _ in tests.values())
        passed, failed = counts["passed"], counts["failed"]
        share = f"{1000 * passed // (passed + failed) / 10}%" if passed + failed else ""
        print(f"| {row} | {passed} | {failed} | {counts['skipped']} | {share} |")
    for wanted in "failed", "skipped":
        print(f"\n| Tests | Why they {wanted.replace('skipped', 'were skipped')} |\n|---|---|")
        for row, tests in rows.items():
            if reasons := [reason for outcome, reason in tests.values() if outcome == wanted]:
                print(f"| {row} | {commonest(reasons)} |")


if __name__ == "__main__":
    main(sys.argv[1])
