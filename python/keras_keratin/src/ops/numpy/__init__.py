"""keras.ops: numpy, in a module for each family."""

# ruff: noqa: F403
from keras_keratin.src.ops.numpy.arithmetic import *
from keras_keratin.src.ops.numpy.creation import *
from keras_keratin.src.ops.numpy.diagonals import *
from keras_keratin.src.ops.numpy.functions import *
from keras_keratin.src.ops.numpy.indexing import *
from keras_keratin.src.ops.numpy.logic import *
from keras_keratin.src.ops.numpy.products import *
from keras_keratin.src.ops.numpy.reductions import *
from keras_keratin.src.ops.numpy.shapes import *
from keras_keratin.src.ops.numpy.statistics import *
from keras_keratin.src.ops.numpy.transcendental import *
