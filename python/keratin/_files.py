"""Objects, graphs and checkpoints in files."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

from keratin._call import TEXT, Frame, call, from_c
from keratin._function import Function, functions_of, named_sizes_of
from keratin._graph import Error, Graph, current_graph
from keratin._library import ffi, lib, text_of

Path: TypeAlias = str | os.PathLike[str]


def emit_object(
    path: Path,
    function: Function | None = None,
    *,
    sizes: Mapping[str, int] | None = None,
    maxima: Mapping[str, int] | None = None,
    cpu: str | None = None,
    freeze: bool = False,
    check_finite: bool = False,
    fast_math: bool | None = None,
    data_max: int | None = None,
    memory_budget: int | None = None,
    **object_options: Any,
) -> None:
    """Writes PATH.o and PATH.h for one function, or for all those of the session.

    The variables start from their present values. `sizes` pins sizes from `named_size`, and
    `maxima` limits them. `fast_math` and `data_max` are by default those of `function`.
    `memory_budget` is in bytes. With `check_finite`, a step whose loss or gradient is not finite
    fails and changes nothing. The other options are the fields of kt_object_options, such as
    `target`.
    """
    pins, limits = [*(sizes or {}).items()], [*(maxima or {}).items()]
    graph, name = (function.graph, function.name) if function else (None, None)
    if function:
        fast_math = function.fast_math if fast_math is None else fast_math
        data_max = data_max or function.data_max
    call(
        "emit_object",
        path,
        function=name,
        pins=pins,
        pin_count=len(pins),
        maxima=limits,
        maximum_count=len(limits),
        cpu=cpu,
        freeze=freeze,
        check_finite=check_finite,
        memory_budget=memory_budget,
        fast_math=fast_math,
        data_max=data_max,
        object=[object_options],
        graph=graph,
    )


def save_graph(
    path: Path, function: Function | None = None, *, no_gradient_rules: bool = False
) -> None:
    """Writes NAME.ktg and NAME.safetensors, for one function or for all those of the session.

    It calls the rule of each custom gradient, to store what that builds, unless told not to.
    """
    graph, name = (function.graph, function.name) if function else (None, None)
    call("graph_save", path, function=name, no_gradient_rules=no_gradient_rules, graph=graph)


def load_graph(
    path: Path, *, fast_math: bool = False, data_max: int | None = None
) -> dict[str, Function]:
    """Adds a saved graph to the session, and returns its functions by name.

    Each takes and returns a list. The session may not have the graph's functions or variables yet;
    `clear_session` starts one that has none. The options are those of `function`, which a file
    does not keep.
    """
    graph, loaded = current_graph(), {}
    with graph.use():
        older = sum(1 for _ in functions_of(graph))
        call("graph_load", path, graph=graph)
        for info in functions_of(graph, older):
            name, inputs, outputs, updates, training, states = from_c(graph, ffi.typeof(info), info)
            loaded[name] = Function(
                graph, inputs, outputs, updates, bool(training), states, 0, fast_math, data_max or 0
            )
            loaded[name].name = name
            graph.reserve_name(name)
        for name, _ in named_sizes_of(graph):
            graph.reserve_name(name)
    return loaded


def _on_store(graph: Graph, function: Any, path: Path, *options: Any) -> None:
    message = ffi.new("kt_message *")
    with graph.use():
        store = lib.kt_graph_store(graph.handle)
        if function(store, Frame(graph).to_c(TEXT, path), *options, message) != lib.KT_OK:
            raise Error(text_of(message.text))


def save_checkpoint(path: Path) -> None:
    """Writes the session's variables, optimizer slots and random state as a safetensors file."""
    _on_store(current_graph(), lib.kt_store_save, path)


def import_checkpoint(graph: Graph, path: Path, **given: bool) -> None:
    """kt_store_import into the graph's store, with fields of kt_load_options."""
    options = ffi.new("kt_load_options *", {"size": ffi.sizeof("kt_load_options"), **given})
    _on_store(graph, lib.kt_store_import, path, options)


def load_checkpoint(
    path: Path, *, ignore_extra: bool = False, allow_missing: bool = False, map: bool = False
) -> None:
    """Sets the session's variables from a file, or raises and changes none of them.

    The file is a safetensors file, the index of one in shards, or a .npz archive. With `map`, a
    safetensors file is mapped and not copied.
    """
    options = {"ignore_extra": ignore_extra, "allow_missing": allow_missing, "map": map}
    import_checkpoint(current_graph(), path, **options)
