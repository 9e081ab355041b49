"""What pip installs as `keratin`. It stands outside the package, which is slow to import."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and a program that replaces it would go on doing so.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = os.path.join(os.path.dirname(__file__), "keratin", "bin", "keratin")
    os.execv(command, ["keratin", *sys.argv[1:]])
