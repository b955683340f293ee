"""Log answers and feedback to EvalHub, and guard RAG answers before users see them."""

from evalhub_client.client import EvalHub
from evalhub_client.guarded import Guarded

__all__ = ["EvalHub", "Guarded"]
