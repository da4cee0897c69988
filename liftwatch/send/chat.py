"""Posting the headlines to Slack, Teams and the like."""

import logging
from typing import Any

from liftwatch.errors import Mistake
from liftwatch.model.news import Digest
from liftwatch.settings.secrets import expanded
from liftwatch.templates import digest as wording


def channel(url_setting: str, number: int) -> Any:
    """The URL is the secret, so messages name it by its place in `notify`."""
    import apprise

    logging.getLogger("apprise").disabled = True  # it logs URLs
    notifier = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Liftwatch", image_url_mask="", image_url_logo=""))
    if not notifier.add(expanded(url_setting)):
        raise Mistake(f"Entry {number} of `notify` is not a URL that apprise knows, such as slack://… or json://….")
    return notifier


def post(url_setting: str, number: int, site_url: str | None, digest: Digest) -> None:
    if not channel(url_setting, number).notify(
        wording.chat_text(digest, site_url), wording.subject(digest), body_format="text"
    ):
        raise Mistake(f"Entry {number} of `notify` didn't take the message. Check the URL, then run again.")
