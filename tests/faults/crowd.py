"""A product that sends traffic and a person who labels, both over HTTP. Each repeats a request until it is answered."""

import itertools
import random
import threading
import uuid
from contextlib import suppress

import httpx2

from tests.installation import wait_for

PASSWORD = "a generated passphrase"


def persist(send):
    def attempt():
        with suppress(httpx2.TransportError):
            response = send()
            if response.status_code < 500:
                return [response.raise_for_status().json()]
        return None

    return wait_for(attempt, "the site to take a request")[0]


class Product:
    def __init__(self, url, token):
        self.client = httpx2.Client(
            base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False
        )
        self.acknowledged = []
        self._numbers = itertools.count()

    def send(self, count):
        items = [
            {"id": f"n{number}", "query": f"Question {number}?", "response": f"Worth {number % 5 + 1}"}
            for number in itertools.islice(self._numbers, count)
        ]
        counts = persist(lambda: self.client.post("/api/v1/traffic", json={"items": items}))
        assert counts["imported"] + counts["duplicates"] == count
        self.acknowledged += [item["id"] for item in items]

    def work(self, stop: threading.Event):
        while not stop.wait(0.5):
            self.send(5)


class Person:
    """Each label's note is its own key, so that the stored labels can be matched one for one."""

    def __init__(self, url, invitation):
        self.client = httpx2.Client(base_url=url, timeout=60, trust_env=False)
        self.client.get(invitation).raise_for_status()
        form = {"username": "labeller", "password1": PASSWORD, "password2": PASSWORD}
        assert self._post(invitation, data=form).is_redirect
        self.acknowledged = []

    def work(self, stop: threading.Event, queue_id, user_id):
        message = {"person": user_id, "tab": str(uuid.uuid4()), "decisions": []}
        choose = random.Random(0)
        while not stop.wait(0.5):
            reply = persist(lambda: self._post(f"/label/{queue_id}/exchange/", json=message))
            assert not reply["refused"]
            self.acknowledged += [(each["note"], int(each["choice"])) for each in message["decisions"]]
            key = str(uuid.uuid4())
            message["decisions"] = [
                {"key": key, "note": key, "task": task["id"], "choice": choose.choice("12345")}
                for task in reply["hand"][:1]
            ]

    def _post(self, path, **body):
        return self.client.post(path, headers={"X-CSRFToken": self.client.cookies["csrftoken"]}, **body)
