"""The names that a model's variables have outside Keras, and loading a checkpoint by them."""

import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.optimizers.base_optimizer import BaseOptimizer
from keras.src.utils.naming import to_snake_case

import keratin
from keras_keratin.src.storage import Storage, before_writing
from keras_keratin.src.tensor import dtype_name
from keras_keratin.src.variable import Variable
from keratin.extend import load_arrays, read_checkpoint

UNOWNED = "unowned/"  # begins the name of a variable that the model uses, but does not hold
_NOT_THE_MODELS = UNOWNED, "keratin/"


def named_variables(model: Any) -> dict[str, Any]:
    """Weights, states, seeds and optimizers' variables, named alike in every copy of the model."""
    first_names: dict[int, tuple[str, Any]] = {}
    for name, variable in _walk(model, ""):
        first_names.setdefault(id(variable), (name, variable))
    # Keras does not count these among a layer's variables.
    states = [x for x in _rnn_states(model) if id(x) not in first_names]
    for i, variable in enumerate(states):
        first_names[id(variable)] = UNOWNED + variable.name + (f"_{i}" if i else ""), variable
    return dict(first_names.values())


def exported_names(owner: Any, variables: list[Any]) -> list[tuple[str, Any]]:
    """A name for each variable. Those of `owner`, a layer or None, come first and are unique."""
    if owner is None:
        return [(variable.path, variable) for variable in variables]
    names = {id(x): name for name, x in named_variables(owner).items()}
    in_order = sorted(variables, key=lambda x: id(x) not in names)
    return [(names.get(id(x), UNOWNED + x.name), x) for x in in_order]


def _rnn_states(layer: Any) -> list[Any]:
    found = [x for x in tree.flatten(vars(layer).get("states")) if isinstance(x, Variable)]
    found += [x for child in layer._layers for x in _rnn_states(child)]
    return [*{id(x): x for x in found}.values()]


def _kind(layer: Any) -> str:
    """What Keras calls a layer that is given no name, before it adds a number."""
    return to_snake_case(type(layer).__name__)


def _walk(layer: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    seen = Counter[str]()
    direction = "(?:forward_|backward_)?" if hasattr(layer, "backward_layer") else ""

    def path(name: str, kind: str) -> str:
        # Keras numbers the names that it makes up across the process, and we within the layer.
        made_up = re.fullmatch(rf"({direction}{kind})(_\d+)?", name)
        name = made_up[1] if made_up else name
        while seen[name]:
            seen[name] += 1
            name = f"{name}_{seen[name] - 1}"
        seen[name] = 1
        return prefix + name

    # Freezing leaves a variable in the list that it was first put in.
    own = [*layer._trainable_variables, *layer._non_trainable_variables]
    for variable in own + [generator.state for generator in layer._seed_generators]:
        yield path(variable.name, "variable"), variable
    for child in layer._layers:
        yield from _walk(child, path(child.name, _kind(child)) + "/")
    for attribute, value in vars(layer).items():
        if isinstance(value, BaseOptimizer) and not prefix:
            yield from ((f"{attribute}/{i}", x) for i, x in enumerate(value.variables))


def load_checkpoint(model: Any, path: str | os.PathLike[str]) -> None:
    """Sets the model's variables from a file that an export, or its NAME_save, wrote.

    The optimizer's are set too, if the file and the model both have one. After an error, no
    variable has changed.
    """
    if not model.built:
        raise ValueError("the model has no variables to load into: build it, or call it once")
    types = {
        name: (dtype_name(value.dtype), value.shape)
        for name, value in read_checkpoint(path, map=True).items()
    }
    optimizer = getattr(model, "optimizer", None)
    if optimizer and not optimizer.built and "optimizer/0" in types:
        optimizer.build(model.trainable_variables)
    variables = named_variables(model)
    new_names = _counterparts(types, variables, {*map(_kind, model._flatten_layers())})
    stored_names = {new_names.get(name, name): name for name in types}

    for name, stored in stored_names.items():
        if name in variables:
            found, wanted = types[stored], _type_of(variables[name])
            if found == wanted or _widens(found, wanted):
                continue
            if not name.startswith(UNOWNED):
                raise ValueError(f"{path}: '{name}' is {found}, but the model's is {wanted}")
            # A model for another batch size can still take the weights.
            warnings.warn(
                f"{path}: the state '{name}' is {found}, so it is not loaded", stacklevel=2
            )
            del variables[name]
        elif not name.startswith(_NOT_THE_MODELS) and not _is_spare(name, variables):
            hint = ": build its optimizer first" if name.rpartition("/")[2].isdigit() else ""
            raise ValueError(f"{path}: the model has no variable '{name}'{hint}")
    # An object holds only what its functions use, which may leave out any other kind of variable.
    trained = {id(weight) for weight in model.trainable_weights}
    for name, variable in variables.items():
        if id(variable) in trained and name not in stored_names:
            _require_tied(path, name, variable)

    if trained or stored_names.keys() & variables.keys():
        before_writing()
        arrays = {stored_names.get(name, name): x._storage for name, x in variables.items()}
        load_arrays(path, arrays, allow_missing=True)


def _require_tied(path: str | os.PathLike[str], name: str, variable: Any) -> None:
    """Fails unless the file fills a weight that it has no tensor for from another."""
    try:
        load_arrays(path, {name: Storage(np.zeros_like(variable._storage.array))})
    except keratin.Error as error:
        raise ValueError(f"{path} has no value for the weight '{name}'") from error


def _counterparts(stored: Iterable[str], own: Iterable[str], kinds: set[str]) -> dict[str, str]:
    """Pairs the names of a file and a model that hold a made-up name, such as `block_7_gate`.

    Its number depends on how many such layers the process had made, but their order does not.
    """
    kind = "|".join(sorted(kinds, key=len, reverse=True))
    made_up = re.compile(rf"(?<![a-zA-Z\d])({kind})(?:_(\d+))?(?![a-zA-Z\d])")

    def families(names: Iterable[str]) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in sorted(names, key=lambda name: [int(n or 0) for _, n in made_up.findall(name)]):
            # A made-up name by itself has been numbered anew already.
            parts = [x if made_up.fullmatch(x) else made_up.sub(r"\1", x) for x in name.split("/")]
            found["/".join(parts)].append(name)
        return found

    pairs: dict[str, str] = {}
    own_families = families(own)
    for family, names in families(stored).items():
        if len(names) == len(own_families[family]):
            pairs.update(zip(names, own_families[family], strict=True))
    return pairs


def _type_of(variable: Any) -> tuple[str, tuple[int, ...]]:
    return variable.dtype, variable.shape


def _widens(found: tuple[str, tuple[int, ...]], wanted: tuple[str, tuple[int, ...]]) -> bool:
    return found[0] in ("float16", "bfloat16") and wanted == ("float32", found[1])


def _is_spare(name: str, variables: dict[str, Any]) -> bool:
    """Whether `name` belongs to an optimizer that the model does not have."""
    owner, _, index = name.rpartition("/")
    return index.isdigit() and f"{owner}/0" not in variables
