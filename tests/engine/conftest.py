import pytest

from engine.model import Model


@pytest.fixture(scope="session")
def model():
    return Model(backend="openvino")
