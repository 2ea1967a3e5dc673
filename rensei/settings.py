"""Settings come from the stack that runs in RENSEI_HOME, and failing that from the environment."""

import os
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import django_stubs_ext
from django.conf import global_settings
from django.core.exceptions import ImproperlyConfigured

from rensei import browser
from rensei.home import Home, embedder_folder, harness_folder
from rensei.identity import identity_from

django_stubs_ext.monkeypatch()

_home = Home.current()
_given = {**os.environ, **_home.state().get("settings", {})}
_package = Path(__file__).parent
_assets = _package if (_package / "templates").is_dir() else _package.parent  # A wheel, a checkout.

RENSEI_HOME = _home.path
RENSEI_HOST_KEY_FILE = _home.api_key
RENSEI_URL = _given.get("RENSEI_URL", "http://127.0.0.1:8700")
RENSEI_PUBLIC_URL = _given.get("RENSEI_PUBLIC_URL", "").rstrip("/") or RENSEI_URL
# A deployment's own address is inside its network, where no browser is.
_is_on_loopback = urlsplit(RENSEI_URL).hostname in ("127.0.0.1", "localhost")
RENSEI_BROWSER_URL = RENSEI_URL if _is_on_loopback else RENSEI_PUBLIC_URL
RENSEI_ENCRYPTION_KEY = _given.get("RENSEI_ENCRYPTION_KEY", "")
_identity = identity_from(RENSEI_ENCRYPTION_KEY) | _home.state().get("identity", {})
RENSEI_PUSH_SEED = _identity["push_seed"]
RENSEI_HARNESSES = str(harness_folder())
RENSEI_EMBEDDER = embedder_folder()
RENSEI_PROGRAMS = _given.get("RENSEI_PROGRAMS", "")
RENSEI_BWRAP = _given.get("RENSEI_BWRAP", "bwrap")
RENSEI_PRIVATE_FOLDERS = list(filter(None, [str(RENSEI_HOME), _given.get("RENSEI_SOCKETS")]))
RENSEI_LEASE_SECONDS = float(_given.get("RENSEI_LEASE_SECONDS", 60))
RENSEI_KEEP_AREAS_SECONDS = float(_given.get("RENSEI_KEEP_AREAS_SECONDS", 7 * 24 * 3600))
RENSEI_RECONCILE_SECONDS = float(_given.get("RENSEI_RECONCILE_SECONDS", 5))
RENSEI_POLL_SECONDS = float(_given.get("RENSEI_POLL_SECONDS", 30))
RENSEI_CHECKPOINT_SECONDS = float(_given.get("RENSEI_CHECKPOINT_SECONDS", 300))
RENSEI_RUNNER_PATIENCE_SECONDS = int(_given.get("RENSEI_RUNNER_PATIENCE_SECONDS", 1800))
RENSEI_EMAIL_URL = _given.get("RENSEI_EMAIL_URL", "")
RENSEI_EMAIL_FROM = _given.get("RENSEI_EMAIL_FROM", "")
RENSEI_PUSH_PRIVATE_ADDRESSES = _given.get("RENSEI_PUSH_PRIVATE_ADDRESSES", "")
RENSEI_RATE_LIMIT = int(_given.get("RENSEI_RATE_LIMIT", 3000))
RENSEI_ANONYMOUS_RATE_LIMIT = int(_given.get("RENSEI_ANONYMOUS_RATE_LIMIT", 600))
RENSEI_TRUSTED_PROXIES = int(_given.get("RENSEI_TRUSTED_PROXIES", 0))
RENSEI_LOG_FORMAT = _given.get("RENSEI_LOG_FORMAT") or "text"
RENSEI_METRICS_TOKEN = _given.get("RENSEI_METRICS_TOKEN", "").strip()
RENSEI_TRACES = (
    any(_given.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT"))
    and _given.get("OTEL_SDK_DISABLED", "").lower() != "true"
    and _given.get("OTEL_TRACES_EXPORTER", "").lower() != "none"
)
RENSEI_WORKER_THREADS = 8
REDIS_URL = _given.get("REDIS_URL", "")

# With no stack there is nothing to sign, and a key that nobody knows will do.
SECRET_KEY = _given.get("RENSEI_SECRET_KEY") or secrets.token_hex(32)
DEBUG = False
_public = urlsplit(RENSEI_PUBLIC_URL)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", urlsplit(RENSEI_URL).hostname, _public.hostname]
ALLOWED_HOSTS += ["host.docker.internal"]  # Our loopback, to a runner under Docker Desktop.
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
SECURE_PROXY_SSL_HEADER = ("RENSEI_SCHEME", "https")  # From apps.console.proxies, not a client.
if _public.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = _public.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
ROOT_URLCONF = "rensei.urls"
USE_I18N = False
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 * 2**20

INSTALLED_APPS = [
    "unfold.apps.BasicAppConfig",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "pgtrigger",
    "apps.core",
    "apps.audit",
    "apps.orgs",
    "apps.projects",
    "apps.witnesses",
    "apps.tickets",
    "apps.repos",
    "apps.pools",
    "apps.profiles",
    "apps.policy",
    "apps.routing",
    "apps.memory",
    "apps.agents",
    "apps.sessions",
    "apps.swarm",
    "apps.terminal",
    "apps.collab",
    "apps.workflows",
    "apps.survival",
    "apps.console",
    "apps.integrations",
    "apps.observability",
    "apps.learning",
]

MIDDLEWARE = [
    "apps.observability.views.answer_probes",
    "apps.console.proxies.public_address",
    "django.middleware.security.SecurityMiddleware",
    "apps.console.proxies.plain_on_loopback",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "apps.console.middleware.content_security_policy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "apps.console.throttling.limit_people",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]


def _database(variable: str, *, engine: str) -> dict[str, Any]:
    if not (url := _given.get(variable)):
        return {"ENGINE": engine, "NAME": "unconfigured", "HOST": str(RENSEI_HOME / "no-stack")}
    database = dj_database_url.parse(url, engine, conn_health_checks=True)
    pool = {"min_size": 1, "max_size": 2 * RENSEI_WORKER_THREADS, "timeout": 15}
    options = {"connect_timeout": 10, **database.get("OPTIONS", {}), "pool": pool}
    return {**database, "OPTIONS": options, "DISABLE_SERVER_SIDE_CURSORS": True}


DATABASES = {
    "default": _database("RENSEI_APP_DATABASE_URL", engine="apps.core.postgres"),
    "owner": _database("DATABASE_URL", engine="django.db.backends.postgresql"),
}
DATABASE_ROUTERS = ["apps.core.tenancy.TenantRouter"]

# Several installations may share one Redis, and one browser's cookies for 127.0.0.1.
_installation = _identity["name"]

CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": REDIS_URL,
        "KEY_PREFIX": _installation,
    }
}

CELERY_BROKER_URL = REDIS_URL.replace("unix://", "redis+socket://", 1)
CELERY_BROKER_TRANSPORT_OPTIONS = {"global_keyprefix": f"{_installation}:"}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
RENSEI_URGENT_QUEUE = "urgent"
CELERY_TASK_ROUTES = {
    task: {"queue": RENSEI_URGENT_QUEUE}
    for task in ("integrations.acknowledge", "integrations.reconcile")
}
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BEAT_SCHEDULE = {
    f"{package}.reconcile": {
        "task": f"{package}.reconcile",
        "schedule": RENSEI_RECONCILE_SECONDS,
        "options": {"expires": 2 * RENSEI_RECONCILE_SECONDS},
    }
    for package in (
        "core",
        "integrations",
        "pools",
        "sessions",
        "swarm",
        "triggers",
        "witnesses",
        "workflows",
    )
}
CELERY_BEAT_SCHEDULE["audit.checkpoint_grown_chains"] = {
    "task": "audit.checkpoint_grown_chains",
    "schedule": RENSEI_CHECKPOINT_SECONDS,
    "options": {"expires": RENSEI_CHECKPOINT_SECONDS},
}
CELERY_BEAT_SCHEDULE["collab.reap"] = {
    "task": "collab.reap",
    "schedule": 30,
    "options": {"expires": 30},
}
CELERY_BEAT_SCHEDULE["memory.embed_the_rest"] = {
    "task": "memory.embed_the_rest",
    "schedule": 30,
    "options": {"expires": 30},
}
CELERY_BEAT_SCHEDULE["survival.scan"] = {
    "task": "survival.scan",
    "schedule": 300,
    "options": {"expires": 300},
}
CELERY_BEAT_SCHEDULE["terminal.expire_recordings"] = {
    "task": "terminal.expire_recordings",
    "schedule": 60,
    "options": {"expires": 60},
}

_bucket, _, _prefix = (
    _given.get("RENSEI_RECORDINGS_BUCKET", "").removeprefix("s3://").partition("/")
)
_in_a_bucket = {
    "BACKEND": "apps.terminal.buckets.BucketStorage",
    "OPTIONS": {"bucket_name": _bucket, "location": _prefix.strip("/")},
}
_in_the_home = {
    "BACKEND": "django.core.files.storage.FileSystemStorage",
    "OPTIONS": {
        "location": RENSEI_HOME / "recordings",
        "file_permissions_mode": 0o600,
        "directory_permissions_mode": 0o700,
        "allow_overwrite": True,
    },
}
STORAGES = {**global_settings.STORAGES, "recordings": _in_a_bucket if _bucket else _in_the_home}

AUTH_USER_MODEL = "orgs.User"
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 12},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "runs"
SESSION_COOKIE_NAME = _installation
ACCOUNT_ADAPTER = "apps.console.accounts.adapters.AccountAdapter"
ACCOUNT_AUTHENTICATED_LOGIN_REDIRECTS = False
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_RATE_LIMITS = {"login": "120/m/ip", "login_failed": "50/15m/ip,10/15m/key"}
ACCOUNT_REAUTHENTICATION_METHODS = ["mfa"]
MFA_ADAPTER = "apps.console.accounts.adapters.MFAAdapter"
MFA_RECOVERY_CODES_SHOW_ONCE = True
MFA_TOTP_ISSUER = "Rensei"
MFA_TOTP_TOLERANCE = 1
SOCIALACCOUNT_ADAPTER = "apps.console.accounts.oidc.SocialAdapter"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "apps.console.navigation.places",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static", ("vendor", browser.folder())]
SILENCED_SYSTEM_CHECKS = ["staticfiles.W004"]  # `rensei doctor` says if that folder is missing.
WHITENOISE_USE_FINDERS = True
UNFOLD = {
    "SITE_TITLE": "Rensei",
    "SITE_HEADER": "Rensei",
    "SITE_FAVICONS": [{"rel": "icon", "href": f"{STATIC_URL}console/icon.svg"}],
    "STYLES": [f"{STATIC_URL}console/tokens.css", f"{STATIC_URL}console/admin.css"],
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "apps.sessions.authentication.AgentsKeepOut",
        "apps.orgs.authentication.ApiKeyAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "apps.core.pagination.NewestFirst",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "apps.orgs.rest.render_error",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Rensei",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_AUTHENTICATION": [],
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {
        "OrgRole": "apps.orgs.models.OrgRole",
        "ProjectRole": "apps.projects.models.Role",
        "RunStatus": "apps.workflows.models.Status",
        "SurvivalScanStatus": "apps.survival.models.Scan.Status",
        "TicketStatus": "apps.tickets.models.Ticket.Status",
    },
}

if RENSEI_LOG_FORMAT not in ("text", "json"):
    raise ImproperlyConfigured("RENSEI_LOG_FORMAT must be text or json. Correct it.")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"},
        "json": {"()": "apps.observability.logs.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": RENSEI_LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "apps.observability.journal": {"level": "INFO"},
        "rensei": {"level": "INFO"},
        # A 4xx is logged with its path, and a path may hold a sign-in link or an agent's text.
        "django.request": {"level": "ERROR"},
        # The A2A SDK logs a caller's mistake as a traceback, with the caller's text.
        "a2a": {"level": "CRITICAL"},
    },
}
