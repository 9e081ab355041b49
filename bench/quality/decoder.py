"""Measures the perplexity of SmolLM2-135M on text.txt, in f32 and quantized, and the peak memory
of the C program that computes it. It also builds samples/chat in each form, and asks it a question.

decoder.py COMMAND MODEL.onnx

The model is that of samples/chat/export.py, which runs first if there is no such file.
"""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SAMPLE = HERE.parents[1] / "samples/chat"
FORMS = ["", "--quantize int8", "--quantize int4", "--quantize int4 --fast-math"]
OPTIONS = """--state=past_key_values.*=present.* --dim=past=..512 --dim=length=1
    --freeze --cpu=native --with-runtime -q"""


def build(command: str, model: str, form: str, folder: Path) -> None:
    line = [command, "compile", model, "-o", folder / "chat", *f"{OPTIONS} {form}".split()]
    subprocess.run(line, check=True)
    for source, name in (HERE / "perplexity.c", "perplexity"), (SAMPLE / "main.c", "chat"):
        line = ["cc", "-O2", "-I.", source, "chat.o", "keratin_rt.c", "-lm", "-pthread", "-o", name]
        subprocess.run(line, cwd=folder, check=True)


def output_of(line: list[str], tokens: list[int], separator: str, folder: Path) -> list[str]:
    given = separator.join(map(str, tokens)) + "\n"
    return subprocess.check_output(line, input=given, cwd=folder, text=True).split()


def main(command: str, model: str) -> None:
    if not Path(model).exists():
        Path(model).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, SAMPLE / "export.py", model], check=True)
    talk = runpy.run_path(str(SAMPLE / "talk.py"))
    tokenizer = talk["load_tokenizer"]()
    text = tokenizer.encode((HERE / "text.txt").read_text()).ids
    question = talk["turn"](tokenizer, "What is the capital of France?", is_first=True)
    end = str(tokenizer.token_to_id(talk["END"]))
    print(f"{len(text)} tokens")
    for form in FORMS:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            build(command, model, form, folder)
            timed = ["time", "-f%M", "-o/dev/stdout", "./perplexity"]
            perplexity, kilobytes = output_of(timed, text, "\n", folder)
            reply = [*map(int, output_of(["./chat", "12", end], question, " ", folder))]
        peak = f"{int(kilobytes) * 1024 / 1e6:.0f} MB"
        print(
            f"{form or 'f32'}: perplexity {perplexity}, peak {peak}, {tokenizer.decode(reply)!r}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
