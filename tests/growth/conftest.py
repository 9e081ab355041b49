import pytest

import keratin as K


@pytest.fixture(autouse=True)
def interpreted_session(monkeypatch):
    """Calling a function gives the interpreter's result; `count` alone compiles."""
    monkeypatch.setenv("KERATIN_EVAL", "interpreter")
    K.clear_session()
