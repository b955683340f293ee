"""The options that each provider takes. None is sent unless it is set, since newer models refuse many of them."""

from collections.abc import Mapping
from typing import Any

OPTIONS = {
    "anthropic": ("effort", "thinking", "extra_body"),
    "gemini": ("temperature", "thinking_level", "thinking_budget", "extra_body"),
    "openai": ("temperature", "reasoning_effort", "max_tokens_field", "extra_body"),
}


def check_options(provider: str, options: Mapping[str, Any]) -> None:
    """Raise `ValueError` for an option that the provider would silently go without."""
    if provider in OPTIONS and (unknown := sorted(set(options) - set(OPTIONS[provider]))):
        raise ValueError(f"{provider} has no option {unknown[0]!r}; it takes {', '.join(OPTIONS[provider])}")


def picked(options: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}
