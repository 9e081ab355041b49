"""What the backend adds to every layer."""


class BackendLayer:
    """Nothing: Keras's own tracking of variables and sublayers is enough."""
