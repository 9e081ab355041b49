"""Lists every name that programs may rely on, each with a description that may only grow.

PYTHONPATH=build/python .venv/bin/python scripts/public_surface.py build
"""

import inspect
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import cffi

import keras_keratin
import keratin
from headers import read_header
from python_api import preprocess

INCLUDE = Path(__file__).resolve().parents[1] / "include"
Entries = Iterator[tuple[str, str]]


def _output(*command: str | Path) -> str:
    return subprocess.check_output(command, encoding="utf-8")


def _type_name(ctype: Any) -> str:
    return re.sub(r"\b(struct|enum) ", "", ctype.cname)


def c_entries() -> Entries:
    headers = sorted(INCLUDE.glob("keratin/*.h"))
    ffi: Any = cffi.FFI()
    ffi.cdef(preprocess(["cc"], INCLUDE, [f"-include{header}" for header in headers]))
    for name in ffi.list_types()[0]:
        yield f"c {name}", _describe_type(ffi, name)
    constants = ffi.dlopen(None)
    for name in dir(constants):
        if name.startswith("KT_"):
            yield f"c {name}", f"= {getattr(constants, name)};"
    for header in headers:
        yield f"c keratin/{header.name}", "header"
        for function in read_header(header).functions:
            types = [re.sub(r"\w+$", "", parameter).strip() for parameter in function.parameters]
            yield f"c {function.name}", f"{function.result} ({', '.join(types)})"
        for name in re.findall(r"^#define (KT_\w+)", header.read_text(encoding="utf-8"), re.M):
            yield f"c {name}", "macro"


def _describe_type(ffi: Any, name: str) -> str:
    ctype = ffi.typeof(f"{name} *")
    ctype = getattr(ctype, "item", ctype)
    if ctype.kind != "struct" or ctype.fields is None:
        return ctype.kind if ctype.kind in ("struct", "enum") else _type_name(ctype)
    fields = "".join(f" {_type_name(f.type)} {key}@{f.offset};" for key, f in ctype.fields)
    can_grow = ctype.fields[0][0] == "size"
    return "{" + fields + ("" if can_grow else " }")


def command_entries(build: Path) -> Entries:
    program = build / "src/cli/keratin"
    for command in re.findall(r"^  (\w+) ", _output(program, "--help"), re.M):
        for flag in re.findall(r"(?<![\w-])--?[a-z][\w-]*", _output(program, command, "--help")):
            yield f"command {command} {flag}", "flag"


def python_entries(module: ModuleType) -> Entries:
    for name in getattr(module, "__all__", dir(module)):
        value = getattr(module, name)
        home = getattr(value, "__module__", None) or "keratin"
        if not name.startswith("_") and not inspect.ismodule(value) and home.startswith("kera"):
            yield f"python {module.__name__}.{name}", _parameters(value)


def _parameters(value: Any) -> str:
    if not inspect.isfunction(value):
        return "class" if inspect.isclass(value) else "value"
    parameters = inspect.signature(value).parameters.values()
    listed = [f"{p.replace(annotation=p.empty)}," for p in parameters if p.kind != p.VAR_KEYWORD]
    # Further keywords are noted in front, so that a new parameter still adds to the line's end.
    return ("**(" if len(listed) < len(parameters) else "(") + " ".join(listed)


def surface(build: Path) -> dict[str, str]:
    modules = keratin, keratin.contrib, keras_keratin
    parts = [c_entries(), command_entries(build)]
    return dict(sorted(entry for part in [*parts, *map(python_entries, modules)] for entry in part))


if __name__ == "__main__":
    for entry in surface(Path(sys.argv[1])).items():
        print(*entry, sep=": ")
