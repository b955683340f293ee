"""How a failure reaches an API's caller."""

import logging

from django.db import InterfaceError, OperationalError
from django.http import Http404
from ninja.errors import AuthenticationError, HttpError, ValidationError

from evalhub.core.errors import UserError

logger = logging.getLogger(__name__)

EXPECTED = (AuthenticationError, HttpError, ValidationError, UserError, Http404, OperationalError, InterfaceError)
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


def status_and_message(error: Exception) -> tuple[int, str]:
    if isinstance(error, AuthenticationError):
        return 401, "Send a token that has not expired or been revoked, as `Authorization: Bearer TOKEN`."
    if isinstance(error, HttpError):
        return error.status_code, error.message
    if isinstance(error, ValidationError):
        return 422, "; ".join(f"{finding['loc'][-1]}: {finding['msg']}" for finding in error.errors)
    if isinstance(error, Http404):
        return 404, str(error) or "Not found."
    if isinstance(error, UserError):
        return 422, str(error)
    # Senders retry a 503, where OTLP exporters would drop the data on a 500.
    logger.warning("The database is out of reach: %s", error)
    return 503, "The database is out of reach. Send the request again."
