"""Writes the module that describes the C API to the Python binding.

python_api.py INCLUDE_DIR OUTPUT DEPFILE VERSION COMPILER...
"""

import re
import subprocess
import sys
from pathlib import Path
from pprint import pformat

from headers import read_headers


def preprocess(compiler: list[str], include: Path, flags: list[str]) -> str:
    """What the public headers declare, without the C library's part, which cffi knows already."""
    command = [*compiler, "-E", f"-I{include}", *flags, str(include / "keratin/keratin.h")]
    kept, is_public = [], False
    for line in subprocess.check_output(command, encoding="utf-8").splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            is_public = Path(marker[1]).parent.name == "keratin"
        elif is_public and line.strip():
            kept.append(line.replace('__attribute__((visibility("default")))', "").strip())
    return "\n".join(kept)


def main(include: str, output: str, depfile: str, version: str, *compiler: str) -> None:
    declarations = preprocess([*compiler], Path(include), ["-MMD", "-MF", depfile, "-MQ", output])
    functions = [f for header in read_headers(Path(include)) for f in header.functions]
    Path(output).write_text(
        '"""Generated from the public headers by scripts/python_api.py."""\n\n'
        f"VERSION = {version!r}\n"
        f'DECLARATIONS = """\n{declarations}\n"""\n'
        f"PARAMETERS = {pformat({f.name: f.parameter_names for f in functions})}\n"
        f"COMMENTS = {pformat({f.name: f.comment for f in functions})}\n",
        encoding="utf-8",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
