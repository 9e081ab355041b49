"""Writes a text file as a C array that ends with a NUL.

Usage: embed.py NAME INPUT OUTPUT
"""

import sys
from pathlib import Path


def main(name: str, source: str, output: str) -> None:
    elements = ",".join(map(str, Path(source).read_bytes() + b"\0"))
    Path(output).write_text(f"const unsigned char {name}[] = {{{elements}}};\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
