"""Joins the runtime into keratin_rt.h and keratin_rt.c, and writes both as C arrays.

Usage: amalgamate.py OUTPUT ROOT SOURCE... -- BARE_SOURCE...
"""

import re
import sys
from pathlib import Path

HEADER_START = "/* The Keratin runtime's interface, in one file. MIT licence. */\n"
SOURCE_START = """\
/* The Keratin runtime, in one file. MIT licence.
 *
 * It needs C11, which for MSVC is /std:c11 /experimental:c11atomics. Compile it with -pthread for
 * POSIX threads, and with -DKT_RT_NO_OS where there is neither POSIX nor Windows. */
#if !defined(_CRT_SECURE_NO_WARNINGS) && defined(_WIN32)
#define _CRT_SECURE_NO_WARNINGS
#endif
#if !defined(_POSIX_C_SOURCE) && !defined(__APPLE__)
#define _POSIX_C_SOURCE 200809L
#endif
#if !defined(_GNU_SOURCE) && defined(__linux__)
#define _GNU_SOURCE
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif
#include "keratin_rt.h"
"""
BARE_START = """\
/* The Keratin runtime for a microcontroller, in one file. MIT licence.
 *
 * It needs GCC or Clang, and C11. It uses no heap and no operating system. */
#include "keratin_rt.h"
"""


def expand(path, root, seen):
    """The file's text, with each of the project's headers in place of its first #include."""
    if path in seen:
        return ""
    seen.add(path)

    def included(match):
        folder = root / "include" if match[1].startswith("keratin/") else root
        return expand(folder / match[1], root, seen)

    return "\n" + re.sub(r'^#include "(.*)"\n', included, path.read_text(), flags=re.M)


def as_array(name, text):
    data = text.encode()
    rows = (",".join(map(str, data[at : at + 32])) for at in range(0, len(data), 32))
    elements = ",\n".join(rows)
    return (
        f"static const unsigned char {name}_data[] = {{\n{elements}}};\n"
        f"const bytes {name} = {{(const char *){name}_data, sizeof {name}_data}};\n"
    )


def main(output, root, *paths):
    public = set()
    header = HEADER_START + expand(root / "include/keratin/runtime.h", root, public)

    def joined(sources):
        seen = set(public)
        return "".join(expand(path, root, seen) for path in sources)

    cut = paths.index(Path("--"))
    arrays = (
        as_array("runtime_header", header)
        + as_array("runtime_source", SOURCE_START + joined(paths[:cut]))
        + as_array("bare_runtime_source", BARE_START + joined(paths[cut + 1 :]))
    )
    output.write_text('#include "driver/object.h"\n' + arrays)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
