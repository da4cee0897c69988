"""The digest as an email message."""

import hashlib
from datetime import datetime
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime

from liftwatch.model.news import Digest
from liftwatch.settings import Settings
from liftwatch.settings.values import address_in
from liftwatch.templates import digest as wording

LARGEST = 88_000  # bytes; Gmail clips a message near 100 KB


def compose_message(digest: Digest, settings: Settings, recipients: list[str], sent: datetime) -> EmailMessage:
    sender = settings.email.sender
    identity = hashlib.sha256(repr((digest.day, recipients, sender, sorted(settings.sources))).encode()).hexdigest()[
        :32
    ]
    for most in (60, 30, 15, 7, 3, 1):  # lines in each section
        message = EmailMessage(SMTP.clone(cte_type="7bit"))
        message["Subject"] = wording.subject(digest)
        message["From"] = sender
        message["To"] = recipients or "undisclosed-recipients:;"
        message["Date"] = format_datetime(sent)
        message["Message-ID"] = (
            f"<{digest.day}.{identity}@{(address_in(sender) or '').partition('@')[2].encode('idna').decode()}>"
        )
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(wording.plain_text(digest, settings.site_url, most))
        message.add_alternative(wording.email_html(digest, settings.site_url, most), subtype="html")
        message.set_boundary(f"liftwatch-{identity}")
        if len(message.as_bytes()) < LARGEST:
            break
    return message
