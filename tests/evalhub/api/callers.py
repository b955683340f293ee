from django.test import Client

from evalhub.accounts.tokens import create_token


def bearer(scope="ingest", **limits):
    return {"Authorization": f"Bearer {create_token('app', scope=scope, actor='test', **limits)}"}


def caller(scope="ingest", **limits):
    return Client(enforce_csrf_checks=True, headers=bearer(scope, **limits))
