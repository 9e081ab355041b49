"""keras.ops: nn."""

from keras_keratin.src.ops.nn.activations import (
    elu,
    gelu,
    hard_sigmoid,
    leaky_relu,
    log_softmax,
    relu,
    relu6,
    sigmoid,
    silu,
    softmax,
    softplus,
    softsign,
    tanh,
)
from keras_keratin.src.ops.nn.attention import dot_product_attention
from keras_keratin.src.ops.nn.convolution import (
    conv,
    conv_transpose,
    depthwise_conv,
    separable_conv,
)
from keras_keratin.src.ops.nn.losses import (
    binary_crossentropy,
    categorical_crossentropy,
    multi_hot,
    one_hot,
    psnr,
    sparse_categorical_crossentropy,
)
from keras_keratin.src.ops.nn.normalization import batch_normalization, moments
from keras_keratin.src.ops.nn.pooling import average_pool, max_pool

__all__ = [
    "average_pool",
    "batch_normalization",
    "binary_crossentropy",
    "categorical_crossentropy",
    "conv",
    "conv_transpose",
    "depthwise_conv",
    "dot_product_attention",
    "elu",
    "gelu",
    "hard_sigmoid",
    "leaky_relu",
    "log_softmax",
    "max_pool",
    "moments",
    "multi_hot",
    "one_hot",
    "psnr",
    "relu",
    "relu6",
    "separable_conv",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "softsign",
    "sparse_categorical_crossentropy",
    "tanh",
]
