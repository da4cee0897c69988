"""Secrets come from the environment when they are needed, and are scrubbed from any message."""

import os
import re
from urllib.parse import quote, unquote

from liftwatch.errors import Mistake

VARIABLE = re.compile(r"\$\{(\w+)\}")


def expanded(text: str) -> str:
    def lookup(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise Mistake(f"The environment variable {match[1]} is not set. Set it where Liftwatch runs.")
        return os.environ[match[1]]

    return VARIABLE.sub(lookup, text)


def scrubbed(message: str, url_setting: str) -> str:
    """`message` without the URL's password, in any spelling that a driver might echo."""
    url = expanded(url_setting)
    passwords = re.findall(r":/+[^:/]*:(.*(?=@)|(?!\d+(?:/|$)).*)", url) + re.findall(
        r"(?i)(?:password|pwd|token|secret|key)=([^&;]+)", url
    )
    # An unescaped "@" makes drivers take the rest of the password for the host.
    pieces = {piece for password in passwords for piece in (password, *re.split(r"[@/:?#]", password)) if piece}
    secrets = {form for piece in pieces for form in (piece, unquote(piece), quote(piece, safe=""))}
    for secret in sorted(secrets | {url}, key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)" if len(secret) < 4 else re.escape(secret), "***", message)
    return message
