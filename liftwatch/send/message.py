"""The digest as an email message."""

import hashlib
from datetime import datetime
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime

from liftwatch.model.news import Digest
from liftwatch.settings import Settings
from liftwatch.settings.values import address_in
from liftwatch.templates import digest as wording

LARGEST = 88_000  # bytes; Gmail clips a message near 100 KB


def mailbox(text: str) -> Address:
    """From "Acme, Inc. <lab@example.com>" as people type it, with the domain in ASCII."""
    name, address, _ = text.rpartition(address_in(text) or "")
    user, _, domain = address.partition("@")
    return Address(name.rstrip("<([").strip(' "'), user, domain.encode("idna").decode())


def compose_message(
    digest: Digest, settings: Settings, recipients: list[str], sent: datetime, *, again: bool = False
) -> EmailMessage:
    """Mailboxes drop a Message-ID that they have seen, so only a message sent `again` on purpose gets a new one."""
    sender = mailbox(settings.email.sender)
    key = (digest.day, recipients, settings.email.sender, sorted(settings.sources), again and sent)
    identity = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    for most in (60, 30, 15, 7, 3, 1):  # lines in each section
        message = EmailMessage(SMTP.clone(cte_type="7bit"))
        message["Subject"] = wording.subject(digest)
        message["From"] = sender
        message["To"] = list(map(mailbox, recipients)) or "undisclosed-recipients:;"
        message["Date"] = format_datetime(sent)
        message["Message-ID"] = f"<{digest.day}.{identity}@{sender.domain}>"
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(wording.plain_text(digest, settings.site_url, most))
        message.add_alternative(wording.email_html(digest, settings.site_url, most), subtype="html")
        message.set_boundary(f"liftwatch-{identity}")
        if len(message.as_bytes()) < LARGEST:
            break
    return message
