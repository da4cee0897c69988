"""One SMTP session, opened when the first message needs it."""

import smtplib
import ssl
from contextlib import suppress
from email.message import EmailMessage
from ipaddress import ip_address
from typing import Self
from urllib.parse import unquote, urlsplit

from liftwatch.errors import Mistake
from liftwatch.settings.secrets import expanded, scrubbed

TIMEOUT = 30  # seconds
FORM = (
    "Write `smtp` as smtp://user:password@host:587 or smtps://…, with %40 for @, %2F for / "
    "and %23 for # in the password."
)


class MailServer:
    def __init__(self, url_setting: str) -> None:
        self._setting = url_setting
        self._session: smtplib.SMTP | None = None
        self._unreachable: Mistake | None = None  # so that a bad login is tried once, not once for each recipient

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._session:
            with suppress(OSError):
                self._session.quit()
            self._session.close()
            self._session = None

    def send(self, message: EmailMessage) -> None:
        """To its one recipient."""
        session = self.connect()
        try:
            session.send_message(message)
        except OSError as error:
            self.__exit__()  # a refusal may have ended the session
            code, reason = _reply(error)
            mend = "Check the address, and `from` under [email]." if code >= 500 else "Run again to send what is owed."
            raise Mistake(f"The mail to {message['To']} failed: {scrubbed(reason, self._setting)}. {mend}") from None

    def connect(self) -> smtplib.SMTP:
        if self._session is None and self._unreachable is None:
            try:
                self._session = self._logged_in()
            except Mistake as mistake:
                self._unreachable = mistake
            except (OSError, UnicodeError) as error:
                reason = scrubbed(_reply(error)[1], self._setting)
                self._unreachable = Mistake(
                    f"The mail server can't be used: {reason}. Check `smtp` under [email], then run again."
                )
        if self._session is None:
            raise self._unreachable or Mistake(FORM)
        return self._session

    def _logged_in(self) -> smtplib.SMTP:
        try:
            url = urlsplit(expanded(self._setting))
            host, port = url.hostname, url.port
        except ValueError:
            raise Mistake(FORM) from None
        if url.scheme not in ("smtp", "smtps") or not host or "@" in url.path + url.query + url.fragment:
            raise Mistake(FORM)
        verified = ssl.create_default_context()
        if url.scheme == "smtps":
            session: smtplib.SMTP = smtplib.SMTP_SSL(host, port or 465, timeout=TIMEOUT, context=verified)
        else:
            session = smtplib.SMTP(host, port or 587, timeout=TIMEOUT)
        try:
            session.ehlo_or_helo_if_needed()
            if url.scheme == "smtp" and session.has_extn("starttls"):
                session.starttls(context=verified)
            elif url.scheme == "smtp" and url.username and not is_this_machine(host):
                raise Mistake(
                    f"{host} offers no encryption, so the password was not sent. Use smtps://, or a port with STARTTLS."
                )
            if not unquote(url.netloc.rpartition("@")[0]).isascii():
                raise Mistake("The login in `smtp` must be in ASCII. Ask the mail service for an app password.")
            if url.username:
                session.login(unquote(url.username), unquote(url.password or ""))
        except BaseException:
            session.close()
            raise
        return session


def _reply(error: Exception) -> tuple[int, str]:
    """The server's code, which is 500 or more if trying again won't help, and its words."""
    match error.args:
        case (int(code), bytes(words), *_):
            return code, f"{code} {' '.join(words.decode(errors='replace').split()).rstrip('.')}"
        case (dict(refused),) if refused:
            return _reply(OSError(*next(iter(refused.values()))))
    return 0, str(error).rstrip(".")


def is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
