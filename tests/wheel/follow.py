"""Usage: follow.py PAGE.md. Saves its named listings, and runs its other Python and shell."""

import re
import subprocess
import sys
from pathlib import Path

RUNNERS = {"python": ["python", "-c"], "sh": ["bash", "-euc"]}

for kind, code in re.findall(r"^```(.*?)\n(.*?)^```$", Path(sys.argv[1]).read_text(), re.M | re.S):
    if named := re.match(r"(?:/\*|#) (\w+\.(?:c|py))\b", code):
        Path(named[1]).write_text(code)
    elif kind in RUNNERS:
        output = subprocess.check_output([*RUNNERS[kind], code], text=True)
        print(output, end="")
        for promised in re.findall(r"# prints (.*)", code):
            assert promised in output, promised
