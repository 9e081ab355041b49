"""fit, evaluate and predict."""


class Trainer:
    pass
