"""Reads the public headers, for the API reference and for the Python binding."""

import re
from dataclasses import dataclass
from pathlib import Path

_COMMENT = r"/\*(?:(?!\*/).)*\*/"
_FUNCTION = re.compile(rf"^(?:({_COMMENT})\n)?KT_API\s+([^;(]*?)(\w+)\(([^;]*)\);", re.M | re.S)
_TYPE = re.compile(
    rf"^(?:{_COMMENT}\n)?typedef (?:(?:struct|enum) \w+ \{{.*?\n\}} \w+|[^;{{]*);"
    r"(?:\n#define KT_\w+\(\w*\.*\) KT_OPTIONS[^\n]*)?",
    re.M | re.S,
)


@dataclass(frozen=True)
class Function:
    name: str
    result: str
    parameters: list[str]
    comment: str

    @property
    def parameter_names(self) -> list[str]:
        return [re.findall(r"\w+", parameter)[-1] for parameter in self.parameters]

    @property
    def prototype(self) -> str:
        space = "" if self.result.endswith("*") else " "
        return f"{self.result}{space}{self.name}({', '.join(self.parameters) or 'void'})"


@dataclass(frozen=True)
class Header:
    name: str
    introduction: list[str]  # paragraphs
    functions: list[Function]
    types: list[str]  # as they are written, with their comments


def _paragraphs(comment: str) -> list[str]:
    text = re.sub(r"^ \*", "", comment[2:-2], flags=re.M)
    return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]


def read_header(path: Path) -> Header:
    text = path.read_text(encoding="utf-8")
    functions = [
        Function(
            name,
            " ".join(result.split()),
            [" ".join(p.split()) for p in parameters.split(",") if p != "void"],
            " ".join(_paragraphs(comment)),
        )
        for comment, result, name, parameters in _FUNCTION.findall(text)
    ]
    opening = re.match(_COMMENT, text, re.S)
    introduction = _paragraphs(opening[0]) if opening else []
    return Header(path.name, introduction, functions, _TYPE.findall(text))


def read_headers(include: Path) -> list[Header]:
    """Every header that keratin.h leads to, each after those that it includes."""
    headers: dict[str, Header] = {}

    def visit(name: str) -> None:
        path = include / name
        for included in re.findall(r'#include "(.*)"', path.read_text(encoding="utf-8")):
            if included not in headers:
                visit(included)
        headers[name] = read_header(path)

    visit("keratin/keratin.h")
    return [header for header in headers.values() if header.functions]
