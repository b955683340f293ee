"""Read settings from the environment, and name the variable when its value is wrong."""

from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

names_read: set[str] = set()


class Environment(environ.Env):
    def get_value(self, var: str, cast: Any = None, *args: Any, **kwargs: Any) -> Any:
        names_read.add(var)
        try:
            return super().get_value(var, cast, *args, **kwargs)
        except ValueError as error:
            raise ImproperlyConfigured(f"{var} is not a valid {getattr(cast, '__name__', 'value')}.") from error

    def postgres(self, url: str) -> dict[str, Any]:
        try:
            if url.partition("://")[0] in ("postgres", "postgresql"):
                return self.db_url_config(url)
        except ValueError:
            pass  # Its message may quote the password.
        raise ImproperlyConfigured("DATABASE_URL should look like postgres://USER:PASSWORD@HOST:5432/DATABASE.")

    def redis(self, url: str) -> str:
        if url.partition("://")[0] not in ("redis", "rediss", "unix"):
            raise ImproperlyConfigured("REDIS_URL should look like redis://HOST:6379/0.")
        return url
