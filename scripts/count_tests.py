"""Prints the totals of a Meson test log."""

import json
import sys
from collections import Counter
from pathlib import Path

lines = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
results = Counter(json.loads(line)["result"] for line in lines)
passed = results["OK"] + results["EXPECTEDFAIL"]
skipped = results["SKIP"]
failed = len(lines) - passed - skipped
print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
