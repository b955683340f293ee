"""Every model behind one function. It uses no database, is thread-safe, and never retries or sleeps."""

from collections.abc import Callable
from importlib import import_module

from judges.providers.types import Endpoint, Prompt, ProviderError, Reply, Usage

__all__ = [
    "BATCH_PROVIDERS",
    "SDK_PROVIDERS",
    "Endpoint",
    "Prompt",
    "ProviderError",
    "Reply",
    "Usage",
    "complete",
    "register",
]

SDK_PROVIDERS = ("anthropic", "gemini", "openai")
BATCH_PROVIDERS = ("anthropic", "gemini")
_registered: dict[str, Callable[..., Reply]] = {}


def register(name: str, function: Callable[..., Reply]) -> None:
    """Add a provider. `function` has the signature of `complete`."""
    _registered[name] = function


def complete(endpoint: Endpoint, prompt: Prompt, *, max_tokens: int) -> Reply:
    """Make one call, or raise `ProviderError`."""
    if endpoint.provider in _registered:
        return _registered[endpoint.provider](endpoint, prompt, max_tokens=max_tokens)
    if endpoint.provider not in SDK_PROVIDERS:
        raise ProviderError(f"There is no provider {endpoint.provider!r}. Use {', '.join(SDK_PROVIDERS)}.", "pause")
    # Each SDK takes about a second to import, so only the ones in use are loaded.
    return import_module(f"{__name__}.{endpoint.provider}").complete(endpoint, prompt, max_tokens=max_tokens)
