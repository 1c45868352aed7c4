"""Settings come from the environment; docs/reference.md lists the variables."""

import os
import secrets
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from csp.constants import NONE, SELF, UNSAFE_INLINE
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock
from platformdirs import user_data_path

from annotation.site.logs import without_secrets

env = environ.Env()

HOME = Path(env.str("STEPMARK_HOME", "") or user_data_path("stepmark")).expanduser().resolve()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds templates/ and static/ inside the package; a checkout has them at its top.
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent


def _stored_secret_key() -> str:
    path = HOME / "secret-key"
    with FileLock(HOME / "secret-key.lock"):
        if not path.exists():
            path.touch(mode=0o600)
        if not path.read_text():
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()


SECRET_KEY = env.str("STEPMARK_SECRET_KEY", "") or _stored_secret_key()
DEBUG = env.bool("STEPMARK_DEBUG", False)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("STEPMARK_ALLOWED_HOSTS", default=[])]
# With a public URL, the site is in production, behind a proxy that ends TLS and sets the X-Forwarded headers.
PUBLIC_URL = env.str("STEPMARK_URL", "").rstrip("/")
if PUBLIC_URL:
    _public = urlsplit(PUBLIC_URL)
    if _public.scheme != "https" or not _public.hostname or _public.path:
        raise ImproperlyConfigured("STEPMARK_URL should be like https://labels.example.org, with no path.")
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = _public.netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    # Under the year that browsers' preload lists ask for, so that no domain gets on one by accident.
    SECURE_HSTS_SECONDS = 180 * 24 * 3600
# Models whose own Python code may run, by name or by a folder's full path.
TRUST_REMOTE_CODE = env.list("STEPMARK_TRUST_REMOTE_CODE", default=[])
# Each is URL, or URL=VARIABLE where that variable holds the server's key.
SERVERS = env.list("STEPMARK_SERVERS", default=[])
# Each is HOST or HOST:PORT for HTTPS, or an origin such as http://HOST:PORT.
WEBHOOK_HOSTS = env.list("STEPMARK_WEBHOOK_HOSTS", default=[])
OIDC_ISSUER = env.str("STEPMARK_OIDC_ISSUER", "").strip()
OIDC_CLIENT_ID = env.str("STEPMARK_OIDC_CLIENT_ID", "")
# Not through `env`, which takes a value that starts with $ for another variable's name.
OIDC_CLIENT_SECRET = os.environ.get("STEPMARK_OIDC_CLIENT_SECRET", "")
OIDC_NAME = env.str("STEPMARK_OIDC_NAME", "") or "single sign-on"
# Each is DOMAIN, or DOMAIN=PROJECT where its people join that project as labelers.
OIDC_DOMAINS = env.list("STEPMARK_OIDC_DOMAINS", default=[])
if OIDC_ISSUER:
    _issuer = urlsplit(OIDC_ISSUER)
    _schemes = ("http", "https") if _issuer.hostname in ("localhost", "127.0.0.1", "::1") else ("https",)
    if _issuer.scheme not in _schemes or "/.well-known/" in _issuer.path:
        raise ImproperlyConfigured("STEPMARK_OIDC_ISSUER should be like https://accounts.example.org.")
    if not (OIDC_CLIENT_ID and OIDC_CLIENT_SECRET):
        raise ImproperlyConfigured(
            "STEPMARK_OIDC_ISSUER needs STEPMARK_OIDC_CLIENT_ID and STEPMARK_OIDC_CLIENT_SECRET."
        )
DATA_MIRROR = env.str("STEPMARK_DATA_MIRROR", "")
SANDBOX = env.str("STEPMARK_SANDBOX", "")
SCORING_PRECISION = env.str("STEPMARK_SCORING_PRECISION", "")
# The largest model that the web server's machine keeps warm for Try, in gigabytes.
WARM_MODEL_GB = env.float("STEPMARK_WARM_MODEL_GB", 2.0)

INSTALLED_APPS = [
    "annotation",
    "axes",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "knox",
]
MIDDLEWARE = [
    "annotation.site.requests.log_requests",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "annotation.views.errors.RefusalMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "annotation.site.urls"
WSGI_APPLICATION = "annotation.site.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "django.templatetags.static",
                "django.contrib.humanize.templatetags.humanize",
                "annotation.templatetags.charts",
                "annotation.templatetags.display",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "annotation.views.navigation.context",
                "annotation.views.people.sign_on.context",
            ],
        },
    }
]
FORM_RENDERER = "annotation.forms.rendering.Renderer"

EMBEDDED_DATABASE = not os.environ.get("DATABASE_URL")
_database: dict[str, Any]
if EMBEDDED_DATABASE:
    _database = {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "stepmark.sqlite3"}
else:
    _database = env.db("DATABASE_URL")
if _database.get("ENGINE") == "django.db.backends.sqlite3":
    _database["ENGINE"] = "annotation.site.sqlite"
    # IMMEDIATE takes the write lock at BEGIN, which stands in for row locks. FULL syncs every commit.
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-32000",
    }
else:
    # This lets the server keep the plans of `models.prepared`. The ORM's own queries are never prepared.
    _database["OPTIONS"] = {"prepare_threshold": 0, **_database.get("OPTIONS", {})}
DATABASES = {"default": {**_database, "CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CELERY_BROKER_URL = env.str("REDIS_URL", "") or f"sqla+sqlite:///{HOME / 'broker.sqlite3'}"
CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 2} if env.str("REDIS_URL", "") else {}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

AUTH_USER_MODEL = "annotation.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "annotation.models.sessions.Backend"]
SESSION_ENGINE = "annotation.models.sessions"
# By name and address together, so that nobody can lock out someone else, nor one typist a whole office.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=10)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_CLIENT_IP_CALLABLE = "annotation.site.requests.client_address"
AXES_LOCKOUT_TEMPLATE = "people/accounts/locked.html"
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "start"
LOGOUT_REDIRECT_URL = "sign-in"
CSRF_FAILURE_VIEW = "annotation.views.errors.csrf_failure"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["annotation.api.authentication.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "EXCEPTION_HANDLER": "annotation.api.errors.handle",
    "DEFAULT_THROTTLE_CLASSES": ["annotation.api.limits.Throttle"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    # Metadata may hold half a surrogate pair, which only an escape can carry.
    "UNICODE_JSON": False,
}
# These limits count for each user, in each web process.
RATE_LIMITS = {"label": "500/second", "read": "1200/minute", "write": "120/minute"}
RATE_LIMITS |= env.dict("STEPMARK_RATE_LIMITS", default={})
DATA_UPLOAD_MAX_MEMORY_SIZE = 20 * 10**6
SPECTACULAR_SETTINGS = {
    "TITLE": "Stepmark",
    "VERSION": "1",
    "DESCRIPTION": "Make a token under your name, in API tokens, and authorize as `Token YOUR-TOKEN`. "
    "Work that takes time answers 202 with a job, whose address is in `Location`.",
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "POSTPROCESSING_HOOKS": [],
    "SORT_OPERATIONS": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None, "defaultModelsExpandDepth": -1},
}
REST_KNOX = {"TOKEN_TTL": None}

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        # MathML layout and chart geometry are set in style attributes.
        "style-src-attr": [UNSAFE_INLINE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
MEDIA_ROOT = HOME / "files"
STORAGES: dict[str, Any] = {
    "default": {"BACKEND": "annotation.domain.core.storage.SyncedDisk"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if _bucket := env.str("STEPMARK_STORAGE_URL", ""):
    _scheme, _name, _prefix, *_ = urlsplit(_bucket)
    if _scheme != "s3" or not _name:
        raise ImproperlyConfigured("STEPMARK_STORAGE_URL should be like s3://BUCKET or s3://BUCKET/PREFIX.")
    # boto3 reads the keys and AWS_ENDPOINT_URL from the environment.
    if os.environ.get("AWS_ENDPOINT_URL"):
        # boto3 adds checksums that many servers other than Amazon's refuse. Models have their own.
        os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
        os.environ.setdefault("AWS_RESPONSE_CHECKSUM_VALIDATION", "when_required")
    _options = {"bucket_name": _name, "location": _prefix.strip("/"), "max_memory_size": 10**7}
    STORAGES["default"] = {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": _options}

USE_I18N = False
TIME_ZONE = env.str("STEPMARK_TIME_ZONE", "UTC")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "format": "%(levelname)s %(name)s %(message)s",
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": "time",
        },
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": "json" if PUBLIC_URL else "plain",
            "filters": [without_secrets],
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "annotation": {"level": "INFO" if PUBLIC_URL else "WARNING"},
        "axes": {"level": "WARNING" if PUBLIC_URL else "ERROR"},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
