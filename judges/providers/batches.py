"""Anthropic's and Gemini's half-price batch APIs. Every function may raise `ProviderError`."""

from datetime import datetime
from importlib import import_module
from types import ModuleType

from judges.providers.failures import explained
from judges.providers.types import Endpoint, Requests, Results


def submit(endpoint: Endpoint, requests: Requests, *, name: str) -> str:
    """Returns the provider's id for the batch."""
    with explained(endpoint):
        return _provider(endpoint).submit_batch(endpoint, requests, name)


def results(endpoint: Endpoint, batch_id: str) -> Results | None:
    """None while the batch runs."""
    with explained(endpoint):
        return _provider(endpoint).batch_results(endpoint, batch_id)


def cancel(endpoint: Endpoint, batch_id: str) -> None:
    with explained(endpoint):
        _provider(endpoint).cancel_batch(endpoint, batch_id)


def lookalikes(endpoint: Endpoint, *, name: str, size: int, since: datetime) -> list[str]:
    """The batches that may be one whose submission went unanswered. Only the ids in their results prove it."""
    with explained(endpoint):
        return _provider(endpoint).find_batches(endpoint, name, size, since)


def _provider(endpoint: Endpoint) -> ModuleType:
    return import_module(f"judges.providers.{endpoint.provider}")
