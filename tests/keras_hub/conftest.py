import keras_keratin  # noqa: F401  # it has to come before Keras, since no .pth file is installed
