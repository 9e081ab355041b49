"""Compiles or runs each code block of the manual, page by page, against an installed copy.

A page's blocks share a scratch folder. settings/PAGE.sh makes the files that the page takes for
granted, PAGE.h declares the names that its C fragments use, and PAGE.py those of its Python.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["KERATIN_BUILD"])
SETTINGS = Path(__file__).with_name("settings")
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
STRICT_C = "cc -std=gnu17 -Wall -Werror -Wno-unused $(pkg-config --cflags keratin) -I. -Iout"


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    install = ["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", root]
    subprocess.run(install, check=True)
    programs, packages = next(root.rglob("bin")), next(root.rglob("pkgconfig"))
    (root / "sitecustomize.py").write_text((ROOT / "python/keratin.pth").read_text())
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    # The manual's jobs go through the tests' own launcher, which keeps them to this machine.
    launch = f'PATH="{path}" exec {ROOT}/tests/distributed/launch.sh'
    (programs / "mpirun").write_text(f'#!/bin/sh\nshift\n{launch} "$@"\n')
    (programs / "mpirun").chmod(0o755)
    return os.environ | {
        "PATH": f"{programs}:{path}",
        "PKG_CONFIG_PATH": str(packages),
        "PKG_CONFIG_SYSROOT_DIR": str(root),
        "CMAKE_PREFIX_PATH": str(programs.parent),
        "LD_LIBRARY_PATH": str(packages.parent),
        "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{root}",
        "SETTINGS": str(SETTINGS),
        "CHECKOUT": str(ROOT),
        "BUILD": str(BUILD),
    }


class Page:
    """Has a method for each kind of block."""

    def __init__(self, path, folder, environment):
        self.source, self.folder, self.environment = path.read_text(), folder, environment
        self.settings = {file.suffix: file for file in SETTINGS.glob(f"{path.stem}.*")}
        self.python_so_far = [self.setting(".py")]
        self.last_steps = []

    def setting(self, suffix):
        return self.settings[suffix].read_text() if suffix in self.settings else ""

    def check(self):
        self.sh(self.setting(".sh"))
        for kind, code in re.findall(r"^ *```(.*?)\n(.*?)^ *```$", self.source, re.M | re.S):
            if named := re.match(r"(?:/\*|#) (\w+\.(?:c|py))\b", code):
                (self.folder / named[1]).write_text(code)
                assert self.source.count(named[1]) > 1, f"no command uses {named[1]}"
            else:
                getattr(self, kind.replace(" ", "_") or "unmarked")(code)
        for step in self.last_steps:
            step()
        if len(self.python_so_far) > 1:
            (self.folder / "page.py").write_text("\n".join(self.python_so_far))
            self.sh("python page.py")

    def sh(self, code):
        """A comment that ends a line and begins with "prints" is checked too."""
        for tool in {*re.findall(r"\b(aarch64-linux-gnu-gcc|qemu-aarch64|cmake|mpirun)\b", code)}:
            if not shutil.which(tool):
                pytest.skip(f"there is no {tool}")
        shell = ["bash", "-euo", "pipefail", "-c", code]
        done = subprocess.run(
            shell, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"
        for promised in re.findall(r"# prints (.*)", code):
            assert promised in done.stdout
        return done.stdout

    def sh_checkout(self, code):
        """These install, serve or take minutes, so only their syntax and paths are checked."""
        subprocess.run(["bash", "-n", "-c", code], check=True)
        targets = subprocess.check_output(["ninja", "-C", BUILD, "-t", "targets", "all"], text=True)
        for word in shlex.split(code, comments=True):
            top, _, rest = word.partition("/")
            if top in ("scripts", "tests", "samples", ".ci"):
                assert (ROOT / word).exists() or f"\n{word}: " in targets, word
            elif top == "build" and rest:
                assert (BUILD / rest).exists(), word

    def console(self, code):
        """The output has the lines shown, but for their figures and the machine's levels."""
        command, shown = code.removeprefix("$ ").split("\n", 1)

        def words(text):
            return re.sub(r"[\d.]+ ?(k|ms|s|\w?i?B)?\b|\(.*?\)|\w+-linux", "", text).split()

        assert words(self.sh(command)) == words(shown)

    def python(self, code):
        self.python_so_far.append(code)

    def c(self, code):
        if "int main(" in code:
            (self.folder / "program.c").write_text(code)
            self.sh(f"{STRICT_C} program.c $(pkg-config --libs keratin) -o program && ./program")
            return
        functions = re.findall(r"^static .*?^}\n", code, re.M | re.S)
        statements = re.sub(r"^static .*?^}\n", "", code, flags=re.M | re.S)
        source = "\n".join(
            ["#include <keratin/keratin.h>\n#include <stdio.h>", self.setting(".h"), *functions]
        )
        name = f"fragment{len(self.last_steps)}.c"
        (self.folder / name).write_text(f"{source}\nvoid fragment(void) {{\n{statements}}}\n")
        self.last_steps.append(lambda: self.sh(f"{STRICT_C} -fsyntax-only {name}"))

    def ktg(self, code):
        """The page's setting provides example.safetensors."""
        (self.folder / "example.ktg").write_text(code)
        self.sh("keratin inspect example.ktg")

    def cmake(self, code):
        start = "cmake_minimum_required(VERSION 3.18)\nproject(app C)\nadd_executable(app main.c)\n"
        (self.folder / "CMakeLists.txt").write_text(start + code)
        self.sh("cmake -B by-cmake -G Ninja && cmake --build by-cmake && by-cmake/app")

    def meson(self, code):
        (self.folder / "meson.build").write_text("project('app', 'c')\n" + code)
        self.sh("meson setup by-meson && ninja -C by-meson && by-meson/app")

    def text_dump(self, code):
        """The first line matches a file that the page has made, and "..." stands for any lines."""
        pattern, shown = code.removeprefix("# ").split("\n", 1)
        dumped = sorted(self.folder.glob(pattern))[-1].read_text()
        assert re.fullmatch(".*".join(map(re.escape, shown.split("...\n"))), dumped, re.S), dumped

    def text(self, code):
        """A diagram, a grammar or a message."""

    def unmarked(self, code):
        pytest.fail(f"a block has no language:\n{code}")


# api.md quotes the headers, which tests/headers compiles.
@pytest.mark.parametrize("path", [p for p in PAGES if p.name != "api.md"], ids=lambda p: p.stem)
def test_every_block(path, tmp_path, environment):
    Page(path, tmp_path, environment).check()


@pytest.mark.parametrize("path", PAGES, ids=lambda p: p.stem)
def test_every_link(path):
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    prose = re.sub(r"```.*?```|`[^`\n]*`", "", path.read_text(), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = path.parent / file if file else path
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
