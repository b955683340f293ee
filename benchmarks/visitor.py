"""One HTTP client for EvalHub and for its peers, so that each is asked in the same way."""

import httpx2


def client_of(url: str) -> httpx2.Client:
    """It opens a connection for each request, which is Label Studio's faster case, and raises on an error."""

    def check(response: httpx2.Response) -> None:
        assert not response.is_error, f"{response.url}: {response.status_code} {response.read()[:500]!r}"

    return httpx2.Client(
        base_url=url,
        limits=httpx2.Limits(max_keepalive_connections=0),
        timeout=600,
        event_hooks={"response": [check]},
    )


def sign_in(url: str, path: str, form: dict[str, str]) -> httpx2.Client:
    """Through the sign-in form of a Django site."""
    client = client_of(url)
    client.get(path)
    reply = client.post(path, data=form | {"csrfmiddlewaretoken": client.cookies["csrftoken"]})
    assert reply.is_redirect, f"{url} refused the sign-in."
    client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
    return client
