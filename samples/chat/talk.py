"""Turns each line that you type into tokens for the program of main.c, and its reply into text.

talk.py PROGRAM

It needs the packages tokenizers and huggingface_hub.
"""

import subprocess
import sys

from tokenizers import Tokenizer

START, END = "<|im_start|>", "<|im_end|>"
OPENING = f"{START}system\nYou are a helpful assistant.{END}"
MOST_TOKENS = 200


def load_tokenizer() -> Tokenizer:
    return Tokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


def turn(tokenizer: Tokenizer, question: str, is_first: bool) -> list[int]:
    """In the form that the model was trained on."""
    text = f"\n{START}user\n{question}{END}\n{START}assistant\n"
    return tokenizer.encode(OPENING + text if is_first else text).ids


def talk(program: str) -> int:
    tokenizer = load_tokenizer()
    command = [program, str(MOST_TOKENS), str(tokenizer.token_to_id(END))]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as chat:
        for number, question in enumerate(sys.stdin):
            print(*turn(tokenizer, question.strip(), not number), file=chat.stdin, flush=True)
            reply = chat.stdout.readline()
            print(tokenizer.decode([int(token) for token in reply.split()]), flush=True)
            if not reply.endswith("\n"):  # the program has failed, and said why
                break
    return chat.returncode


if __name__ == "__main__":
    sys.exit(talk(*sys.argv[1:]))
