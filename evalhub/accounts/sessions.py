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
        if "\0" in (self.session_key or ""):  # PostgreSQL can't be asked about such a cookie.
            self._session_key = None
        if found := execute(_SESSION, self.session_key, timezone.now()):
            return self.decode(found[0][0])
        return super().load()  # It forgets a key that names no session.


class PasswordBackend(ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        return next(filter(self.user_can_authenticate, select(User, "WHERE id = %s", user_id)), None)
