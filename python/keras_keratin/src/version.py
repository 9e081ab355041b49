"""Which Keras this is, and the names that differ between the versions."""

import warnings

from keras.src.backend import common
from keras.src.version import __version__

import _keratin_hook

KERAS_VERSION = _keratin_hook.major_and_minor(__version__)
_NEWEST_TESTED = 3, 16

if KERAS_VERSION > _NEWEST_TESTED:
    _tested = ".".join(map(str, _NEWEST_TESTED))
    warnings.warn(
        f"the keratin backend was tested up to Keras {_tested}, but this is Keras {__version__}. "
        f"If something fails, update keras-keratin, or pip install 'keras=={_tested}.*'",
        stacklevel=1,
    )

_home = common if KERAS_VERSION >= (3, 16) else common.variables
AutocastScope, standardize_dtype = _home.AutocastScope, _home.standardize_dtype
