"""Writes keratin/kt.py, which has a typed Python function for each C function that builds a graph.

python_functions.py INCLUDE_DIR OUTPUT DEPFILE COMPILER...
"""

import keyword
import re
import sys
from pathlib import Path

from headers import Function, read_headers
from python_api import preprocess

OPENING = '''\
"""The C API as it is: `kt.NAME` is kt_NAME, with the fields of its options as keywords.

Generated from the public headers by scripts/python_functions.py.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from keratin import _call
from keratin._graph import Graph
from keratin._tensor import Dim, DType, NestedInts, Operands, Tensor, TensorLike
'''

# For each C type, what Python passes for it and what Python gets back.
ANNOTATIONS = {
    "kt_tensor *": ("TensorLike | None", "Tensor"),
    "kt_list": ("Operands", "list[Tensor]"),
    "kt_ints": ("NestedInts", "tuple[int, ...]"),
    "kt_dim": ("Dim", "int"),
    "kt_dtype": ("DType", "str"),
    "kt_optional": ("float", "Any"),
    "kt_status": ("int", "None"),
    "char *": ("str | None", "str"),
    "double": ("float", "float"),
    "_Bool": ("bool", "bool"),
    "bool": ("bool", "bool"),
    "void": ("None", "None"),
}
# The binding passes these itself.
IMPLICIT = ("graph", "user", "options")
# A Graph frees its own kt_graph.
LEFT_OUT = ("kt_graph_free",)


def typed_names(declaration: str) -> dict[str, str]:
    """`const int *a, b` gives {"a": "int *", "b": "int"}."""
    base, declarators = re.sub(r"\bconst\b", "", declaration).split(maxsplit=1)
    found = re.findall(r"([\s*]*)(\w+)[^,]*", declarators)
    return {name: f"{base} {'*' * stars.count('*')}".strip() for stars, name in found}


class Types:
    def __init__(self, declarations: str) -> None:
        self.enums = re.findall(r"typedef enum (\w+)", declarations)
        self.callbacks = [
            f"{name} *" for name in re.findall(r"typedef [^;{(]*?(\w+)\(", declarations)
        ]
        self.structs = {
            name: {k: t for field in body.split(";")[:-1] for k, t in typed_names(field).items()}
            for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", declarations, re.S)
        }

    def annotations(self, ctype: str) -> tuple[str, str] | None:
        """As in ANNOTATIONS. There are none for a raw pointer, whose length C would trust."""
        if ctype in ANNOTATIONS:
            return ANNOTATIONS[ctype]
        if ctype in self.enums:
            return "str | None", "str"
        if ctype in self.callbacks:
            return "Callable[..., Any] | None", "Any"
        if ctype in self.structs:
            fields = [self.annotations(field) for field in self.structs[ctype].values()]
            return "Any", f"tuple[{', '.join(field[1] if field else 'Any' for field in fields)}]"
        return None if ctype.endswith("*") else ("int", "int")


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


def definition(function: Function, types: Types) -> str | None:
    """The source of the function, unless it deals in raw pointers."""
    parameters = {k: t for p in function.parameters for k, t in typed_names(p).items()}
    result = types.annotations(typed_names(f"{function.result} result")["result"])
    signature, arguments = [], [repr(function.name.removeprefix("kt_"))]
    for name, ctype in parameters.items():
        if name not in IMPLICIT:
            if not (annotations := types.annotations(ctype)):
                return None
            signature.append(f"{python_name(name)}: {annotations[0]}")
            arguments.append(python_name(name))
    if not result or function.name in LEFT_OUT:
        return None

    keywords = {"graph": "Graph"} if "graph" in parameters else {}
    for name, ctype in types.structs.get(parameters.get("options", "").rstrip(" *"), {}).items():
        is_option = name not in parameters and not re.fullmatch(r"size|reserved\w*", name)
        if is_option and (annotations := types.annotations(ctype)):
            keywords[name] = annotations[0].removesuffix(" | None")
    signature += ["*"] if keywords else []
    for name, annotation in keywords.items():
        signature.append(f"{python_name(name)}: {annotation} | None = None")
        arguments.append(
            f"**{{{name!r}: {name}_}}" if keyword.iskeyword(name) else f"{name}={name}"
        )

    name = python_name(function.name.removeprefix("kt_"))
    return (
        f"def {name}({', '.join(signature)}) -> {result[1]}:\n"
        f"    {function.comment!r}\n"
        f"    return _call.call({', '.join(arguments)})\n"
    )


def main(include: str, output: str, depfile: str, *compiler: str) -> None:
    types = Types(preprocess([*compiler], Path(include), ["-MMD", "-MF", depfile, "-MQ", output]))
    functions = [f for header in read_headers(Path(include)) for f in header.functions]
    definitions = filter(None, (definition(function, types) for function in functions))
    Path(output).write_text("\n\n".join([OPENING, *definitions]), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
