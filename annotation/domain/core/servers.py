"""The servers that the operator lets pages and the API call. Their keys stay in the environment."""

import os

from django.conf import settings

from rewardmodel.core.errors import Refusal


def allowed() -> dict[str, str]:
    """Each server's URL, with the variable that holds its key, if it has one."""
    entries = (entry.strip().partition("=") for entry in settings.SERVERS)
    return {url.rstrip("/"): variable for url, _, variable in entries if url}


def key(url: str) -> str:
    """The key of an allowed server, or nothing if it has none."""
    variable = allowed().get(url)
    if variable and not os.environ.get(variable):
        raise Refusal(f"The key for {url} should be in {variable}, which is not set.")
    return os.environ[variable].strip() if variable else ""
