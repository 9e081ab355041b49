"""Brings the system's onnx.proto up to IR version 14, for protoc-c.

schema.py INPUT OUTPUT
"""

import re
import sys
from pathlib import Path

# The fields since IR version 8. Those that say nothing about values stay undecoded.
LATER_FIELDS = {
    "ModelProto": ["repeated bytes configuration = 26"],
    "GraphProto": ["repeated bytes metadata_props = 16"],
    "TensorProto": ["repeated bytes metadata_props = 16"],
    "ValueInfoProto": ["repeated bytes metadata_props = 4"],
    "TypeProto": ["optional bytes opaque_type = 7"],
    "NodeProto": [
        "optional string overload = 8",
        "repeated bytes metadata_props = 9",
        "repeated bytes device_configurations = 10",
    ],
    "FunctionProto": [
        "repeated AttributeProto attribute_proto = 11",
        "repeated bytes value_info = 12",
        "optional string overload = 13",
        "repeated bytes metadata_props = 14",
    ],
}


def add_later_fields(message: re.Match[str]) -> str:
    opening, name, body = message.groups()
    lacking = [f for f in LATER_FIELDS.get(name, []) if f" {f.split()[2]} =" not in body]
    return opening + "".join(f"\n  {field};" for field in lacking) + body


def main(source: str, output: str) -> None:
    schema = re.sub(r"//.*", "", Path(source).read_text(encoding="utf-8"))
    schema = re.sub(r"^(message (\w+) \{)(.*?^\})", add_later_fields, schema, flags=re.M | re.S)
    # A string that a file leaves out is then empty, and never NULL.
    schema = re.sub(r"(optional string \w+ = \d+);", r'\1 [default = ""];', schema)
    Path(output).write_text(schema, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
