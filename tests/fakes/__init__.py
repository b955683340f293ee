"""Loopback stand-ins for outside services. The real SDKs and HTTP clients talk to them."""

from tests.fakes.models import FakeModel, ModelRequest
from tests.fakes.scripts import Answer, Failure, Hang, in_turn
from tests.fakes.server import FakeServer

__all__ = ["Answer", "Failure", "FakeModel", "FakeServer", "Hang", "ModelRequest", "in_turn"]
