"""What people call the columns of an experiment."""

import re
from collections.abc import Collection, Iterable

from liftwatch.settings.values import words

# The role's own name comes first, and wins over the others.
_NAMES = {
    "variant": """variant, variation, group, version, arm, bucket, treatment, condition, test group, ab group,
        variant name, variant id, variation name, variation id, experiment group, experiment variant, experiment arm,
        test variant, variation key, variante, gruppe, testgruppe, groupe, grupo, パターン""",
    "user": """user, user id, userid, uid, visitor, visitor id, customer id, client id, user pseudo id, anonymous id,
        distinct id""",
    "visitors": """visitors, users, sessions, visits, impressions, pageviews, page views, views, n, trials, exposures,
        participants, sample size, total users, active users, unique visitors, unique users, recipients, besucher,
        nutzer, visiteurs, visitantes, ユーザー数""",
    "conversions": """conversions, converted, conversion, convert, successes, signups, sign ups, purchases, purchased,
        orders, clicks, clicked, key events, converters, unique conversions, conversiones, コンバージョン数""",
    "date": """date, day, time, timestamp, datetime, week, month, year, period, day index, nth day, event date,
        event time, event timestamp, exposure date, exposure time, exposed at, first exposure, assigned at, ts, dt,
        ds, datum, fecha, 日付""",
    "experiment": "experiment, experiment id, experiment name, experiment key, test name, test id",
    "metric": "metric, metric name",
    "segment": "segment",
    "value": "value, revenue, amount",
    "mean": "mean",
    "variance": "variance",
    "count": "count",
    "event": "event, event name, name, event type, action",
}
USUAL_NAMES = {role: re.split(r",\s+", names) for role, names in _NAMES.items()}
ROLE_WORDS = {name for names in USUAL_NAMES.values() for name in names}
YES = ("true", "yes", "y", "t", "wahr", "ja", "vrai", "oui", "verdadero", "sí")
NO = ("false", "no", "n", "f", "falsch", "nein", "faux", "non", "falso")
PIVOTED = re.compile(r"(?i)\b(sum of|summe von|somme de|suma de) ")  # what a pivot table adds to a heading
NOT_SET = ("(not set)", "(not_set)")  # what analytics tools write for a missing label


def known_names(cells: Iterable[str], named: Collection[str]) -> int:
    """How many of the cells name a column that we know, alone or with a word or two."""
    known = ROLE_WORDS | set(map(words, named))
    return sum(
        cell in known or (len(parts := cell.split()) <= 3 and not known.isdisjoint(parts))
        for cell in set(map(words, cells))
    )
