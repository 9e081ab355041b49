"""What a library on top of Keratin needs beside `keratin.kt`: own graphs and shared memory."""

from keratin._arrays import Array, numpy_dtype
from keratin._distributed import Job, failing_together
from keratin._graph import Graph, building, current_graph
from keratin._locks import new_lock
from keratin._module import Module
from keratin._operands import constant
from keratin._store import SharedArray, load_arrays, read_checkpoint, variable
from keratin._summary import Summary
from keratin._tensor import Dim, Ints, TensorLike

__all__ = [
    "Array",
    "Dim",
    "Graph",
    "Ints",
    "Job",
    "Module",
    "SharedArray",
    "Summary",
    "TensorLike",
    "building",
    "constant",
    "current_graph",
    "failing_together",
    "load_arrays",
    "new_lock",
    "numpy_dtype",
    "read_checkpoint",
    "variable",
]
