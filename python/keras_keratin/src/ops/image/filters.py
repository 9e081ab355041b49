"""Blurs and edges. Both take the image to be zeros outside."""

from collections.abc import Sequence

from keras_keratin.src import dtypes
from keras_keratin.src.dispatch import op, sizes
from keras_keratin.src.ops.image.layout import as_batch
from keras_keratin.src.version import KERAS_VERSION
from keratin import Tensor as Node, kt


def _filter_channels(x: Node, kernels: Node) -> Node:
    """Applies each of [rows, columns, count] kernels to each channel."""
    rows, columns, count = sizes(kernels)
    kernel = kt.broadcast_to(kernels[:, :, None], (rows, columns, sizes(x)[-1], count))
    return kt.depthwise_conv2d(x, kernel, padding="same", data_format="channels_last")


def _bell(size: int, sigma: Node) -> Node:
    offsets = kt.prim_iota(sigma.dtype, [size], 0) - (size - 1) / 2
    return kt.softmax(kt.square(offsets / sigma) / -2)


@op
def gaussian_blur(
    images: Node,
    kernel_size: Sequence[int] = (3, 3),
    sigma: Node = (1.0, 1.0),  # type: ignore[assignment]
    data_format: str | None = None,
) -> Node:
    """Until Keras 3.15 the first size and sigma were those along a row, and now they are down."""
    down, across = (0, 1) if KERAS_VERSION >= (3, 16) else (1, 0)
    x, restore = as_batch(images, data_format)
    [x] = dtypes.promote(x, at_least="float32")
    sigma = dtypes.cast(sigma, x.dtype)
    x = _filter_channels(x, _bell(kernel_size[across], sigma[across])[None, :, None])
    x = _filter_channels(x, _bell(kernel_size[down], sigma[down])[:, None, None])
    if images.dtype not in dtypes.FLOATS:
        x = kt.round(x)
    return restore(dtypes.cast(x, images.dtype))


@op
def sobel_edges(images: Node, data_format: str | None = None) -> Node:
    x, restore = as_batch(images, data_format)
    [x] = dtypes.promote(x, at_least=float)
    down = dtypes.constant([[-1, -2, -1], [0, 0, 0], [1, 2, 1]], x.dtype)
    edges = _filter_channels(x, kt.stack([down, kt.transpose(down)], axis=-1))
    return restore(kt.reshape(edges, (*sizes(x), 2)))
