"""What is new to a reader: the difference between each experiment now and in the last edition they had."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from liftwatch.model.news import Digest, Entry, Item, Summary
from liftwatch.model.report import DECISIONS, Action, Problem

ACTION, STALE = "action", "stale"
SAME_CHANGE = 3  # periods by which a change's date may move and still be the one already mentioned


def new_entries(summaries: Sequence[Summary], log: Sequence[Entry], *, quiet: bool) -> list[Entry]:
    edition, history, added = (log[-1].edition if log else 0) + 1, _by_topic(log), []
    for summary in summaries:
        for topic, value in (
            (ACTION, _action(summary)),
            (STALE, summary.last_date if summary.status == "stale" else ""),
        ):
            earlier = history.get((summary.name, topic))
            if value != (earlier[-1].value if earlier else ""):
                # A backfill makes no news, but what it undoes of a decision that was sent must be corrected.
                undoes = bool(earlier and topic == ACTION and not earlier[-1].quiet and _is_firm(earlier[-1].value))
                added.append(Entry(edition, summary.name, topic, value, quiet and not undoes))
        for topic, low, high, _ in summary.changes:
            if not _mentions(history.get((summary.name, topic), []), low, high):
                added.append(Entry(edition, summary.name, topic, f"{low},{high}", quiet))
    return added


def compose(
    day: date, summaries: Sequence[Summary], problems: Sequence[Problem], log: Sequence[Entry], since: int
) -> Digest:
    known = _by_topic([entry for entry in log if entry.edition <= since or entry.quiet])
    digest, went_wrong = Digest(day, list(problems)), any(problem.failed for problem in problems)
    for summary in summaries:
        told = known.get((summary.name, ACTION))
        before = told[-1].value if told else ""
        changed, live = before != _action(summary), summary.status != "ended"
        if changed and not told and summary.is_long_over(day):
            digest.history.append(summary)
            continue
        if changed and (
            _is_firm(before) or (before.startswith(Action.NO_DIFFERENCE) and summary.action not in DECISIONS)
        ):
            action, _, winner = before.partition(":")
            digest.corrections.append(Item(summary, f"{action.replace('_', ' ')} {winner}".strip()))
        elif summary.action in DECISIONS and (changed or summary.status == "decided"):
            (digest.decisions if changed else digest.standing).append(summary)
        if summary.action == Action.FIX_DATA and (changed or live):
            digest.broken.append(summary)
            went_wrong |= changed
        elif summary.status == "stale":
            digest.stale.append(summary)
            went_wrong |= summary.last_date not in [entry.value for entry in known.get((summary.name, STALE), [])]
        elif summary.status == "running":
            digest.running.append(summary)
        digest.changes.extend(
            Item(summary, text)
            for topic, low, high, text in summary.changes
            if not _mentions(known.get((summary.name, topic), []), low, high)
        )
    digest.quiet = not (went_wrong or digest.corrections or digest.decisions or digest.changes or digest.history)
    return digest


def _action(summary: Summary) -> str:
    return f"{summary.action}:{summary.winner or ''}" if summary.action else ""


def _is_firm(action: str) -> bool:
    """Further data may turn "no difference" into a verdict without anyone having been wrong."""
    return action.startswith((Action.SHIP, Action.STOP))


def _mentions(entries: list[Entry], low: int, high: int) -> bool:
    spans = (map(int, entry.value.split(",")) for entry in entries)
    return any(earliest - SAME_CHANGE <= high and low <= latest + SAME_CHANGE for earliest, latest in spans)


def _by_topic(log: Sequence[Entry]) -> dict[tuple[str, str], list[Entry]]:
    grouped = defaultdict(list)
    for entry in log:
        grouped[entry.experiment, entry.topic].append(entry)
    return grouped
