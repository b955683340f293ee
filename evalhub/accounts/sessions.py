"""Django's two reads of who is signed in, as prepared statements: every request waits for them."""

from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.contrib.sessions.backends import db
from django.utils import timezone

from evalhub.accounts.models import User
from evalhub.core.rows import execute, select

_SESSION = "SELECT session_data FROM django_session WHERE session_key = %s AND expire_date > %s"


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        key = self.session_key or ""
        # PostgreSQL can't be asked about a cookie with a NUL in it.
        if "\0" not in key and (found := execute(_SESSION, key, timezone.now())):
            return self.decode(found[0][0])
        self._session_key = None  # As Django does, so that a visitor can't choose their own key.
        return {}


class PasswordBackend(ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        return next(filter(self.user_can_authenticate, select(User, "WHERE id = %s", user_id)), None)
