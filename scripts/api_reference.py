"""Writes docs/api.md from the comments of the public headers: python3 scripts/api_reference.py"""

import re
from pathlib import Path

from headers import Function, Header, read_headers

ROOT = Path(__file__).resolve().parent.parent
# Headers that are not listed follow these.
READING_ORDER = (
    "base graph settings variables math reduce shape index linalg activations losses layers "
    "attention nn image "
    "random ctc contrib control stream gradients optimizers schedules custom distributed eval "
    "module inspect io runtime prim"
)
INTRODUCTION = """\
# API reference

Every function of `<keratin/keratin.h>`, by header. `scripts/api_reference.py` writes this page from
the headers' comments. [python.md](python.md) says how the names and arguments look in Python.

Optional arguments are fields of an options struct, where zero or a NULL struct means the default.
Each section lists its structs and callbacks under "Types".

| Gradient | Meaning |
|---|---|
| yes | It flows to every float tensor among the arguments, and can be differentiated again. |
| by ... | It flows to those arguments alone. |
| none | None flows through the op. A variable, placeholder or constant can still receive one. |
| (blank) | The function is not an op. |
"""


def split_gradient(function: Function) -> tuple[str, str]:
    """A comment's description, and the gradient status that ends it, if any."""
    description, _, status = function.comment.partition("Gradient: ")
    return description.strip(), status.removesuffix(".")


def escape(text: str) -> str:
    """Keeps Markdown from reading formulas as emphasis, tags or the edges of cells."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"[*<~]", r"\\\g<0>", part) for part in parts[::2]]
    return "`".join(parts).replace("|", r"\|")


def section(header: Header) -> str:
    rows = [
        f"| `{f.prototype}` | {' | '.join(map(escape, split_gradient(f)))} |"
        for f in header.functions
    ]
    blocks = [
        f"## {header.name}",
        *map(escape, header.introduction),
        "\n".join(["| Function | What it does | Gradient |", "|---|---|---|", *rows]),
    ]
    if header.types:
        types = "\n\n".join(header.types)
        blocks.append(f"<details><summary>Types</summary>\n\n```c\n{types}\n```\n\n</details>")
    return "\n\n".join(blocks) + "\n"


def render() -> str:
    places = {f"{name}.h": place for place, name in enumerate(READING_ORDER.split())}
    headers = sorted(read_headers(ROOT / "include"), key=lambda h: places.get(h.name, len(places)))
    contents = [
        f"- [{h.name}](#{h.name.replace('.', '')}): {escape(h.introduction[0])}\n" for h in headers
    ]
    return "\n".join([INTRODUCTION, "".join(contents), *map(section, headers)])


if __name__ == "__main__":
    (ROOT / "docs/api.md").write_text(render(), encoding="utf-8")
