"""Anthropic's and Gemini's batch APIs. A batch runs until the test calls `fake_model.batches.end()`."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime


@dataclass
class Batch:
    id: str
    name: str
    requests: dict
    created_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    outcomes: dict | None = None
    cancelled: bool = False


def _rpc_status(body):
    return {"error": {name: body["error"][name] for name in ("code", "message", "details")}}


class FakeBatches:
    def __init__(self, model):
        self.model = model
        self.submitted = []
        self.lose_next_receipt = False

    def end(self, expire=lambda request: False):
        """Run the script on every open batch. Requests that `expire` picks are never run, and so never billed."""
        for batch in self.submitted:
            if batch.outcomes is None:
                run = {} if batch.cancelled else {key: ask for key, ask in batch.requests.items() if not expire(ask)}
                batch.outcomes = {key: self.model.run(ask)[:2] for key, ask in run.items()}

    def respond(self, http):
        path = http.path.partition("?")[0]
        is_anthropic = "/messages/batches" in path
        show = self._anthropic if is_anthropic else self._gemini
        if found := re.search(r"/batches/(batch\d+)", path):
            batch = next((batch for batch in self.submitted if batch.id == found[1]), None)
            if batch is None:
                return 404, {"error": {"code": 404, "message": "no such batch"}}, {}
            batch.cancelled |= path.endswith("cancel")
            return 200, self._anthropic_results(batch) if path.endswith("/results") else show(batch), {}
        if http.method == "GET":
            listed = [show(batch) for batch in reversed(self.submitted)]
            return 200, {"data": listed, "has_more": False} if is_anthropic else {"operations": listed}, {}
        batch = Batch(f"batch{len(self.submitted)}", *self._read(http, is_anthropic))
        self.submitted.append(batch)
        lost, self.lose_next_receipt = self.lose_next_receipt, False
        return None if lost else (200, show(batch), {})

    def _read(self, http, is_anthropic):
        if is_anthropic:
            rows = http.body["requests"]
            return "", {row["custom_id"]: self.model.anthropic_request(row["params"], http.headers) for row in rows}
        batch, model = http.body["batch"], re.search(r"/models/(.+):", http.path)[1]
        return batch["displayName"], {
            row["metadata"]["key"]: self.model.gemini_request(model, row["request"], http.headers)
            for row in batch["inputConfig"]["requests"]["requests"]
        }

    def _anthropic(self, batch):
        ended = batch.outcomes is not None
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        return {
            "id": batch.id,
            "type": "message_batch",
            "created_at": batch.created_at,
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": counts | {"succeeded" if ended else "processing": len(batch.requests)},
            "results_url": f"{self.model.url}/v1/messages/batches/{batch.id}/results" if ended else None,
        }

    def _anthropic_results(self, batch):
        def result(key):
            if key not in batch.outcomes:
                return {"type": "canceled" if batch.cancelled else "expired"}
            status, body = batch.outcomes[key]
            return {"type": "succeeded", "message": body} if status == 200 else {"type": "errored", "error": body}

        return "".join(json.dumps({"custom_id": key, "result": result(key)}) + "\n" for key in reversed(batch.requests))

    def _gemini(self, batch):
        metadata = {"displayName": batch.name, "createTime": batch.created_at, "state": "BATCH_STATE_PENDING"}
        if batch.outcomes is not None:
            rows = [
                {"metadata": {"key": key}, **({"response": body} if status == 200 else _rpc_status(body))}
                for key, (status, body) in batch.outcomes.items()
            ]
            state = "CANCELLED" if batch.cancelled else "SUCCEEDED" if len(rows) == len(batch.requests) else "EXPIRED"
            metadata |= {"state": f"BATCH_STATE_{state}", "output": {"inlinedResponses": {"inlinedResponses": rows}}}
        return {"name": f"batches/{batch.id}", "metadata": metadata}
