"""The image ops work on batches with channels last. This converts at their edges."""

from collections.abc import Callable, Collection

from keras.src.backend import config

from keratin import Tensor as Node, kt


def as_batch(images: Node, data_format: str | None) -> tuple[Node, Callable[[Node], Node]]:
    """The images as [batch, rows, columns, channels], and a way back to the caller's layout."""
    if images.ndim not in (3, 4):
        raise ValueError(
            "Invalid images rank: expected rank 3 (single image) or rank 4 (batch of images). "
            f"Received input with shape: images.shape={images.shape}"
        )
    channels_first = config.standardize_data_format(data_format) == "channels_first"

    def restore(y: Node) -> Node:
        if channels_first:
            y = kt.permute_dimensions(y, (0, 3, 1, 2, *range(4, y.ndim)))
        return y[0] if images.ndim == 3 else y

    x = images[None] if images.ndim == 3 else images
    return kt.permute_dimensions(x, (0, 2, 3, 1)) if channels_first else x, restore


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(
            f"Invalid value for argument `{name}`. Expected one of {tuple(choices)}. "
            f"Received: {name}={value}"
        )
