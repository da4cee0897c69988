"""Who is owed today's digest, and the record of who has had it."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, time, timedelta
from functools import partial

from liftwatch.errors import Mistake
from liftwatch.files import write_whole
from liftwatch.model.news import Digest
from liftwatch.model.report import Problem
from liftwatch.progress import say
from liftwatch.refresh.editions import Edition
from liftwatch.send.chat import post
from liftwatch.send.message import compose_message
from liftwatch.send.smtp import MailServer
from liftwatch.settings.project import Project
from liftwatch.settings.values import address_in
from liftwatch.templates.links import slug
from liftwatch.warehouse import news
from liftwatch.warehouse.connection import Warehouse


def send_digest(
    project: Project, warehouse: Warehouse, edition: Edition, now: datetime, *, resend: bool
) -> list[Problem]:
    """One failure doesn't stop the other recipients, and a rerun sends only what is still owed."""
    settings, problems = project.settings, []
    team = {address.casefold(): address for text in settings.email.to if (address := address_in(text))}
    owners = {address.casefold(): address for one in edition.summaries if (address := address_in(one.owner))}
    owners = {key: address for key, address in sorted(owners.items()) if key not in team}

    def deliver(recipient: str, owner: str | None, send: Callable[[Digest], None], *, once: bool = True) -> None:
        with warehouse.transaction() as connection:
            since, delivered = news.owed(connection, edition.day, recipient)
        digest = edition.digest(since, owner)
        if (
            (delivered and once and not resend)
            or (settings.email.only_changes and digest.quiet)
            or (owner and digest.empty)
        ):
            return
        through = edition.number if delivered else None
        try:
            send(digest)
            through = edition.number
        except Mistake as mistake:
            problems.append(Problem("mail", str(mistake)))
        with warehouse.transaction() as connection:
            news.record_delivery(connection, edition.day, recipient, since, through)

    def to_outbox(addresses: list[str], suffix: str, digest: Digest) -> None:
        morning = datetime.combine(edition.day + timedelta(1), time(), UTC)  # not the clock, so a rerun changes nothing
        path = project.outbox / f"{edition.day}{suffix}.eml"
        write_whole(path, compose_message(digest, settings, addresses, morning).as_bytes())
        say(f"Wrote the digest to {path}")

    def by_mail(server: MailServer, address: str, digest: Digest) -> None:
        server.send(compose_message(digest, settings, [address], now, again=resend))
        say(f"Sent the digest to {address}")

    with ExitStack() as stack:
        if settings.email.smtp:
            server = stack.enter_context(MailServer(settings.email.smtp))
            for key, address in (team | owners).items():
                deliver(key, address if key in owners else None, partial(by_mail, server, address))
        else:
            deliver("outbox", None, partial(to_outbox, list(team.values()), ""), once=False)
            for key, address in owners.items():
                deliver(f"outbox {key}", address, partial(to_outbox, [address], f"-{slug(address)}"), once=False)
    for number, url in enumerate(settings.notify, start=1):
        deliver(
            f"chat {hashlib.sha256(url.encode()).hexdigest()[:16]}", None, partial(post, url, number, settings.site_url)
        )
    return list(dict.fromkeys(problems))
