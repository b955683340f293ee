"""What every page with a form does."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.contrib import messages
from django.http import HttpRequest, QueryDict

from evalhub.core.errors import UserError


def posted(request: HttpRequest) -> QueryDict | None:
    """The data to bind a form to. An unbound form is never valid."""
    return request.POST if request.method == "POST" else None


@contextmanager
def errors_on(form: forms.BaseForm) -> Iterator[None]:
    """Show a rule's refusal on the form, and go on after the block."""
    try:
        yield
    except UserError as error:
        form.add_error(None, _sentence(error))


@contextmanager
def errors_as_messages(request: HttpRequest) -> Iterator[None]:
    """Show a rule's refusal on the next page, and go on after the block."""
    try:
        yield
    except UserError as error:
        messages.error(request, _sentence(error))


def _sentence(error: UserError) -> str:
    text = str(error)
    return text if text.endswith((".", "。")) else f"{text}."
