import pytest

from tests.fakes import FakeModel, FakeServer


@pytest.fixture
def fake_model():
    with FakeModel() as fake:
        yield fake


@pytest.fixture
def fake_server():
    with FakeServer() as fake:
        yield fake
