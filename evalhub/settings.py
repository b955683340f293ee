"""Settings come from the environment; docs/operations.md lists the variables."""

from pathlib import Path

import environ

from evalhub.embedded import home

env = environ.Env()

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

DEBUG = False
DEMO = env.bool("EVALHUB_DEMO", default=False)
SECRET_KEY = home.secret_key()
ALLOWED_HOSTS = env.list("EVALHUB_ALLOWED_HOSTS", default=["localhost", "127.0.0.1", "[::1]"])

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "django_rq",
    # Tier 0
    "evalhub.core",
    "evalhub.accounts",
    "evalhub.traffic",
    "evalhub.alerts",
    "evalhub.operations",
    # Tier 1
    "judges",
    # Tier 2
    "calibration",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "evalhub.core.access.AccessMiddleware",
]

ROOT_URLCONF = "evalhub.urls"
WSGI_APPLICATION = "evalhub.wsgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "evalhub.core.navigation.site_context",
            ]
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

DATABASES = {"default": env.db_url_config(home.database_url())}
# With a pool, closing a connection before a model call only hands it back.
DATABASES["default"].setdefault("OPTIONS", {})["pool"] = {
    "min_size": 1,
    "max_size": env.int("EVALHUB_DATABASE_CONNECTIONS", default=12),
}
DATABASES["default"]["CONN_HEALTH_CHECKS"] = True
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# "chores" take seconds, "judging" waits on models, and "slow" jobs may take an hour.
RQ_QUEUES = {name: {"URL": home.redis_url(), "DEFAULT_TIMEOUT": -1} for name in ("chores", "judging", "slow")}
RQ = {"WORKER_CLASS": "rq.SimpleWorker", "DEFAULT_RESULT_TTL": 0, "COMMIT_MODE": "auto"}

AUTH_USER_MODEL = "accounts.User"
LOGIN_URL = "login"

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hant", "繁體中文")]
TIME_ZONE = env.str("EVALHUB_TIME_ZONE", default="UTC")
USE_TZ = True

# Upper tiers are named by string, so that imports run one way.
CHORE_MODULES: list[str] = []
POLICY_SECTIONS: dict[str, str] = {}
TRANSFER_KINDS: dict[str, str] = {}
APPLY_SECTIONS: dict[str, str] = {
    "policy": "evalhub.core.policy.apply_policy",
}
