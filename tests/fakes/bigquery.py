"""BigQuery's load jobs, by resumable upload, for the real client. Each job id runs once."""

from urllib.parse import urlsplit

from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

from tests.fakes.server import FakeServer


class FakeBigQuery(FakeServer):
    """`fault` is None, "lose_the_reply" (the rows are loaded all the same) or "fail_the_job"."""

    def __init__(self):
        self.fault = None
        self.jobs = {}
        self.loaded = []
        self._uploads = {}
        super().__init__(self._respond)

    def client(self):
        return bigquery.Client("acme", AnonymousCredentials(), client_options={"api_endpoint": self.url})

    def _respond(self, request):
        *_, kind, name = urlsplit(request.path).path.split("/")
        if kind == "datasets":
            return 200, {"datasetReference": {"projectId": "acme", "datasetId": name}, "location": "EU"}, {}
        if request.method == "GET":
            return (200, self.jobs[name], {}) if name in self.jobs and "location=EU" in request.path else _error(404)
        if request.method == "POST":
            job_id = request.body["jobReference"]["jobId"]
            self._uploads[job_id] = request.body
            return _error(409) if job_id in self.jobs else (200, "", {"Location": f"{self.url}/uploads/{job_id}"})
        job = self.jobs[name] = {**self._uploads[name], "status": {"state": "DONE"}}
        if self.fault == "fail_the_job":
            job["status"]["errorResult"] = {"reason": "quotaExceeded", "message": "Quota exceeded"}
        else:
            self.loaded.append(request.raw)
        return _error(400) if self.fault == "lose_the_reply" else (200, job, {})


def _error(status):
    return status, {"error": {"code": status, "message": "scripted failure"}}, {}
