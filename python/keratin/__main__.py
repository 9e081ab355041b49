"""`python -m keratin` prints what a C build needs to use the installed package."""

import argparse
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ANSWERS = {
    "--cflags": ("the compiler's flags", f"-I{PACKAGE}/include"),
    "--libs": (
        "the linker's flags for a program that builds or compiles graphs",
        f"-L{PACKAGE} -Wl,-rpath,{PACKAGE} -lkeratin",
    ),
    "--runtime-libs": (
        "the linker's flags for a program that calls a compiled model",
        f"-L{PACKAGE} -lkeratin-rt -lm -pthread",
    ),
    "--cmake-dir": ("the folder to give CMake as Keratin_DIR", f"{PACKAGE}/cmake"),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m keratin", description="Print what a C build needs to use this Keratin."
    )
    for option, (meaning, answer) in ANSWERS.items():
        parser.add_argument(option, help=meaning, action="append_const", const=answer, dest="asked")
    asked = parser.parse_args().asked
    if not asked:
        parser.error("give at least one option; the other commands are under `keratin --help`")
    if not (PACKAGE / "include").is_dir():
        parser.error("this package is in a build folder, and only an installed one has the headers")
    print(*asked)


if __name__ == "__main__":
    main()
