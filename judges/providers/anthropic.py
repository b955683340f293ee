"""Claude, through the Messages API."""

from typing import Any

from anthropic import Anthropic
from anthropic.types import Message

from judges.providers.connection import Connection, client_for
from judges.providers.failures import explained
from judges.providers.options import picked
from judges.providers.types import Endpoint, Finish, Prompt, Reply, Usage

# No model caches under 512 tokens, and a token is at least a character even in Chinese. Marking a prefix that
# turns out too short costs nothing: it is just not cached.
MIN_CACHEABLE_CHARACTERS = 512
_FINISHES: dict[str | None, Finish] = {
    "end_turn": "complete",
    "stop_sequence": "complete",
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "pause_turn": "cut_off",
}


def complete(endpoint: Endpoint, prompt: Prompt, *, max_tokens: int) -> Reply:
    with explained(endpoint):
        messages = client_for(endpoint, _client).messages
        params = _params(endpoint, prompt, max_tokens)
        return _reply(messages.create(**params, **picked(endpoint.options, "extra_body")))


def _client(connection: Connection) -> Anthropic:
    return Anthropic(
        api_key=connection.sdk_key,
        base_url=connection.base_url or None,
        timeout=connection.timeout,
        max_retries=0,
        http_client=connection.http_client(),
        open_telemetry=False,  # Judge calls must not come back in as monitored traffic.
    )


def _params(endpoint: Endpoint, prompt: Prompt, max_tokens: int) -> dict[str, Any]:
    params: dict[str, Any] = {
        "model": endpoint.model,
        "max_tokens": max_tokens,
        "messages": [{"role": "user", "content": prompt.variable}],
    }
    if prompt.fixed:
        params["system"] = [{"type": "text", "text": prompt.fixed}]
    if len(prompt.fixed) >= MIN_CACHEABLE_CHARACTERS:
        params["system"][0]["cache_control"] = {"type": "ephemeral"}
    if thinking := endpoint.options.get("thinking"):
        params["thinking"] = {"type": thinking} if isinstance(thinking, str) else thinking
    output_config = picked(endpoint.options, "effort")
    if prompt.schema:
        output_config["format"] = {"type": "json_schema", "schema": prompt.schema}
    if output_config:
        params["output_config"] = output_config
    return params


def _reply(message: Message) -> Reply:
    usage = message.usage
    return Reply(
        text="".join(block.text for block in message.content if block.type == "text"),
        thinking="".join(block.thinking for block in message.content if block.type == "thinking"),
        finish=_FINISHES.get(message.stop_reason, "refused"),
        usage=Usage(
            usage.input_tokens,
            usage.output_tokens,
            usage.cache_read_input_tokens or 0,
            usage.cache_creation_input_tokens or 0,
        ),
        model=message.model,
    )
