"""Through a real SMTP server and a real webhook, on loopback."""

import json
import ssl
import threading
from contextlib import ExitStack
from datetime import UTC, datetime
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from liftwatch.model.news import Digest, Item
from liftwatch.send import smtp
from liftwatch.send.message import compose_message
from liftwatch.settings import Settings
from tests.helpers import cli, daily_frame, day, free_port, totals

EVEN, WINS = [(50, 1000), (50, 1000)], [(50, 1000), (90, 1000)]
TEAM = ["ann@example.com", "bob@example.com", "cy@example.com"]


class Inbox:
    def __init__(self):
        self.mail, self.refuse_once, self.logins, self.senders = [], set(), [], set()

    def login(self, server, session, envelope, mechanism, credentials):
        self.logins.append(credentials.password)
        return AuthResult(success=credentials.password == b"p@ss", handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refuse_once:
            self.refuse_once.remove(address)
            return "450 try later"
        if address.startswith("nobody@"):
            return "550 no such user"
        self.senders.add(envelope.mail_from)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mail += [
            (address, message_from_bytes(envelope.content, policy=policy.default)) for address in envelope.rcpt_tos
        ]
        return "250 OK"

    @property
    def recipients(self):
        return [address for address, _ in self.mail]


@pytest.fixture
def mail_server(project, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with ExitStack() as stack:

        def start(security="starttls", more="", password="p%40ss", top=""):
            inbox, port = Inbox(), free_port()
            options = {
                "starttls": {"tls_context": context, "require_starttls": True},
                "tls": {"ssl_context": context},
                "none": {},
            }[security]
            server = Controller(
                inbox,
                "127.0.0.1",
                port,
                authenticator=inbox.login,
                auth_required=True,
                auth_require_tls=security == "starttls",
                **options,
            )
            server.start()
            stack.callback(server.stop)
            url = f"{'smtps' if security == 'tls' else 'smtp'}://me:{password}@127.0.0.1:{port}"
            project.configure(
                f'[email]\nto = {TEAM}\nfrom = "Liftwatch <lw@example.com>"\nsmtp = "{url}"\n{more}', top=top
            )
            project.write([WINS] * 9)
            return inbox

        yield start


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_digest_is_sent_once_unless_resent(project, mail_server, security):
    inbox = mail_server(security, top='site_url = "https://example.com/lab/"')
    assert project.run(7).problems == project.run(7).problems == []
    assert inbox.recipients == TEAM
    message = inbox.mail[0][1]
    html, text = (message.get_body((part,)).get_content() for part in ("html", "plain"))
    assert message["Subject"] == "Experiments, 8 Mar 2026: 1 to ship"
    assert all("https://example.com/lab/experiments/web.html" in body for body in (html, text))
    assert not [part for part in ("<svg", "<script", "<style", "var(", "p-value", "p =") if part in html]
    project.run(7, resend=True)
    assert [one["Subject"] for _, one in inbox.mail] == [message["Subject"]] * 6
    assert len({one["Message-ID"] for _, one in inbox.mail}) == 6  # or a mailbox would drop the second


def test_addresses_may_be_written_as_people_type_them(project, mail_server):
    inbox = mail_server(more='[defaults]\nowner = "Dee (dee@bücher.example)."')
    settings = project.path / "liftwatch.toml"
    settings.write_text(settings.read_text().replace("Liftwatch <", "Acme, Inc. <").replace("cy@", "nobody@"))
    (problem,) = project.run(7).problems
    assert "nobody@example.com failed: 550 no such user. Check the address" in problem.detail
    assert inbox.recipients == [*TEAM[:2], "dee@xn--bcher-kva.example"]
    assert inbox.senders == {"lw@example.com"}
    with pytest.raises(ValueError, match="give one address"):
        Settings(email={"from": "lw@example..com"})


def test_a_refused_recipient_is_owed_and_gets_it_once(project, mail_server, prefect_server):
    inbox = mail_server()
    inbox.refuse_once = {TEAM[1]}
    assert TEAM[1] in cli("run", "--date", day(7), cwd=project.path, env=prefect_server, status=1).stderr
    assert "Ship B" in project.text()
    project.run(7)
    assert sorted(inbox.recipients) == TEAM


def test_news_that_a_recipient_missed_is_in_their_next_digest(project, mail_server):
    inbox = mail_server()
    inbox.refuse_once = {TEAM[1]}
    project.run(7)
    project.run(8)
    assert ["1 to ship" in message["Subject"] for _, message in inbox.mail[2:]] == [False, True, False]


def test_an_unknown_certificate_or_a_wrong_password_sends_nothing(project, mail_server, monkeypatch):
    inbox = mail_server(password="wrong")
    assert "535" in project.run(7).problems[0].detail
    inbox = mail_server()
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "certificate verify failed" in project.run(7).problems[0].detail
    assert (inbox.logins, inbox.mail) == ([], [])


def test_a_password_never_travels_in_the_clear_to_another_host(project, mail_server, monkeypatch):
    assert [
        smtp.is_this_machine(host) for host in ("127.0.0.1", "::1", "localhost", "localhost.example.com", "192.0.2.1")
    ] == [True] * 3 + [False] * 2
    inbox = mail_server("none")
    monkeypatch.setattr(smtp, "is_this_machine", lambda host: False)
    assert "offers no encryption" in project.run(7).problems[0].detail
    assert inbox.logins == []


def test_quiet_days_can_be_skipped(project, mail_server):
    inbox = mail_server(more="only_changes = true")
    for number in (6, 7, 8):
        project.run(number)
    assert [message["Subject"][:18] for _, message in inbox.mail] == ["Experiments, 8 Mar"] * 3


def test_an_owner_gets_only_their_own_experiments(project, mail_server):
    inbox = mail_server(more='[experiments.hers]\nowner = "Dee <dee@example.com>"')
    pd.concat([daily_frame([EVEN]).assign(experiment=name) for name in ("hers", "theirs")]).to_csv(
        project.path / "counts.csv", index=False
    )
    project.run(1)
    texts = {address: message.get_body(("plain",)).get_content() for address, message in inbox.mail}
    assert [("hers" in texts[address], "theirs" in texts[address]) for address in (TEAM[0], "dee@example.com")] == [
        (True, True),
        (True, False),
    ]


def test_a_digest_stays_small_however_many_experiments_there_are():
    many = [totals((200, 4000), (260, 4000), name="é<&" * 300).edition.summaries[0]] * 5000
    items = [Item(one, "ship B") for one in many]
    digest = Digest(
        day(1), corrections=items, decisions=many, changes=items, broken=many, stale=many, standing=many, running=many
    )
    message = compose_message(digest, Settings(site_url="https://example.com"), TEAM, datetime.now(UTC))
    assert len(message.as_bytes()) < 90_000
    assert "5,000 to ship" in message["Subject"]


def test_headlines_go_to_a_webhook_once_and_mention_nobody(project):
    posts = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        project.configure(
            top=f'notify = ["json://127.0.0.1:{hook.server_port}/hook", "json://127.0.0.1:{free_port()}/secret-token"]'
        )
        daily_frame([WINS] * 7).assign(experiment="<!channel> @everyone").to_csv(
            project.path / "counts.csv", index=False
        )
        project.run(7)
        (problem,) = project.run(7).problems
        hook.shutdown()
    (post,) = posts
    assert ("1 to ship" in post["title"], "Ship B" in post["message"]) == (True, True)
    assert not {"<", "@"} & set(post["message"])
    assert "Entry 2" in problem.detail
    assert "secret-token" not in problem.detail + repr(project.stored())
