"""One attempt to send one message."""

import os
from http.client import responses
from uuid import UUID

import httpx2

from evalhub.alerts.messages import build_message
from evalhub.alerts.models import Alert, Channel
from evalhub.core.outbound import BlockedAddressError, http_client, retry_after

PAGERDUTY_URL = "https://events.pagerduty.com/v2/enqueue"
TIMEOUT_SECONDS = 10


class SendError(Exception):
    """Its words are ours alone: what a server or a library says may quote the URL or the key."""

    def __init__(self, message: str, *, permanent: bool = False, wait: float | None = None) -> None:
        super().__init__(message)
        self.permanent, self.wait = permanent, wait


def send(channel: Channel, alert: Alert, event: str, incident: UUID) -> None:
    url = _from_environment(channel.url_env) or channel.url or PAGERDUTY_URL
    secret = _from_environment(channel.secret_env) or channel.secret
    body, headers = build_message(channel.kind, alert, event, incident, secret)
    # PagerDuty's own address was typed by nobody, so it may go through the operator's proxy.
    guarded = channel.typed_in_browser and bool(channel.url)
    try:
        with (
            http_client(guarded=guarded, timeout=TIMEOUT_SECONDS) as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            status, wait = response.status_code, retry_after(response.headers)
    except BlockedAddressError as error:
        raise SendError(str(error), permanent=True) from None
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, UnicodeError):
        raise SendError("Its URL is not an http:// or https:// address.", permanent=True) from None
    except httpx2.TimeoutException:
        raise SendError(f"The server did not answer within {TIMEOUT_SECONDS} seconds.") from None
    except httpx2.HTTPError:
        raise SendError("The server could not be reached. Check its address and its certificate.") from None
    answered = f"The server answered {status} {responses.get(status, '')}".strip()
    if status in (408, 429) or status >= 500:
        raise SendError(f"{answered}.", wait=wait)
    if status >= 400:
        raise SendError(f"{answered}. Check the channel's URL and key.", permanent=True)
    if status >= 300:
        raise SendError(f"{answered}. Redirects are not followed, so give the final URL.", permanent=True)


def _from_environment(variable: str) -> str:
    value = os.environ.get(variable, "").strip() if variable else ""
    if variable and not value:
        raise SendError(f"{variable} is not set where EvalHub runs.")
    return value
