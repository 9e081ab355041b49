"""keras.ops, in the modules that Keras looks for them in."""

from keras_keratin.src.ops import core, image, linalg, math, nn, numpy

__all__ = ["core", "image", "linalg", "math", "nn", "numpy"]
