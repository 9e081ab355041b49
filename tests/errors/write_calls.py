"""Writes a call of each public function that takes or gives tensors, for test_sweep.c.

Usage: write_calls.py OUTPUT HEADER...

Every argument and option is drawn by the `any_*` function for its C type, so a function is swept
from the moment that it is declared.
"""

import re
import sys
from pathlib import Path

DRAWS = {
    "kt_graph *": "any_graph()",
    "kt_tensor *": "any_tensor()",
    "const kt_tensor *": "any_tensor()",
    "kt_list": "any_list()",
    "kt_ints": "any_ints()",
    "kt_subscripts": "any_subscripts()",
    "kt_optional": "any_optional()",
    "kt_dim": "any_dim()",
    "int64_t": "any_integer()",
    "double": "any_double()",
    "kt_dtype": "any_dtype()",
    "const char *": "any_string()",
}
KEEPERS = {"kt_tensor *": "keep_tensor", "kt_list": "keep_list"}


def split(declaration):
    """The type and the name in `const char *name`."""
    match = re.fullmatch(r"(.*?[ *])(\w+)", " ".join(declaration.split()))
    return (match[1].strip(), match[2]) if match else ("void", "")


class Api:
    def __init__(self, headers):
        text = "".join(Path(header).read_text() for header in headers)
        text = re.sub(r"/\*.*?\*/|^#(?:\\\n|[^\n])*", "", text, flags=re.S | re.M)
        self.enums = set(re.findall(r"typedef enum (\w+)", text))
        self.structs = {
            name: [split(field) for field in body.split(";")[:-1]]
            for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", text, flags=re.S)
        }
        self.functions = [
            (*split(head), [split(parameter)[0] for parameter in parameters.split(",")])
            for head, parameters in re.findall(r"KT_API\s([^(;]*)\((.*?)\);", text, flags=re.S)
        ]

    def draw(self, c_type):
        if c_type in self.enums and c_type not in DRAWS:
            return f"({c_type})any_choice()"
        options = re.fullmatch(r"const (\w+_options) \*", c_type)
        if not options:
            return DRAWS.get(c_type, "0")
        fields = ", ".join(
            f".{name} = is_set() ? {self.draw(kind)} : ({kind}){{0}}"
            for kind, name in self.structs[options[1]][1:]
        )
        return f"has_options() ? KT_OPTIONS({options[1]}, {fields}) : NULL"

    def keep(self, c_type):
        """The statements that hand each tensor in `result` to the test."""
        if c_type in KEEPERS:
            return [f"{KEEPERS[c_type]}(result);"]
        fields = self.structs.get(c_type, [])
        return [f"{KEEPERS[kind]}(result.{name});" for kind, name in fields if kind in KEEPERS]


def main(output, *headers):
    api = Api(headers)
    lines, names = [], []
    for result, name, parameters in api.functions:
        call = f"{name}({', '.join(map(api.draw, parameters))})"
        if keeps := api.keep(result):
            body = " ".join([f"{result} result = {call};", *keeps])
        elif result == "kt_array *":
            continue
        elif any(DRAWS.get(kind) in ("any_tensor()", "any_list()") for kind in parameters):
            body = f"(void){call};"
        else:
            continue
        lines.append(f"static void call_{name}(void) {{ {body} }}")
        names.append(f'{{"{name}", call_{name}}}')
    lines.append(f"static const public_call calls[] = {{{', '.join(names)}}};")
    Path(output).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
