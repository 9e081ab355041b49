"""KerasHub's `generate`, which compiles itself only on the backends that it knows by name."""

import functools
from collections.abc import Callable
from typing import Any

from keras_keratin.src.step import Step


def with_compiled_step(make_generate_function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """CausalLM.make_generate_function, which then gives the whole loop as one compiled function."""

    @functools.wraps(make_generate_function)
    def make(model: Any) -> Any:
        if make_generate_function(model) == model.generate_step:
            step = Step(model, lambda call: model.generate_step(*call), list)

            def generate(inputs: Any, stop_token_ids: Any = None) -> Any:
                return step([(inputs, stop_token_ids)])

            model.generate_function = generate
        return model.generate_function

    return make
