import pytest

import keratin as K


@pytest.fixture(autouse=True)
def fresh_session():
    K.clear_session()
    K.set_floatx("float32")
    K.set_epsilon(1e-7)
    K.set_image_data_format("channels_last")
