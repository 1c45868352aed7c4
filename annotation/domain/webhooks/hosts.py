"""Which addresses a webhook may call. The operator decides, in STEPMARK_WEBHOOK_HOSTS."""

from django.conf import settings
from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from rewardmodel.core.errors import Refusal

PORTS = {"https": 443, "http": 80}


def origin(url: str) -> str:
    """The scheme, host and port, or empty text. It uses the sender's parser, so the two cannot disagree."""
    try:
        parts = parse_url(url)
    except LocationParseError:
        return ""
    if parts.scheme not in PORTS or not parts.host or parts.auth is not None:
        return ""
    port = "" if parts.port in (None, PORTS[parts.scheme]) else f":{parts.port}"
    return f"{parts.scheme}://{parts.host}{port}"


def allowed() -> list[str]:
    entries = filter(None, map(str.strip, settings.WEBHOOK_HOSTS))
    return sorted({origin(entry if "://" in entry else f"https://{entry}") for entry in entries} - {""})


def require_allowed(url: str) -> None:
    if not origin(url):
        raise Refusal("Give an address such as https://hooks.example.org/stepmark, with no user name in it.")
    if origin(url) not in allowed():
        raise Refusal(f"The operator has not allowed {origin(url)}. See STEPMARK_WEBHOOK_HOSTS.")
