"""The digest's wording, for email, chat and the site."""

import textwrap
from collections import Counter
from typing import NamedTuple

from liftwatch.errors import counted
from liftwatch.model.calendar import Calendar, period_of
from liftwatch.model.news import Digest, Summary, wins_first
from liftwatch.model.report import Action
from liftwatch.templates.environment import LABELS, render
from liftwatch.templates.links import INDEX, page_path

LONGEST_TEXT = 400


class Line(NamedTuple):
    name: str
    tone: str  # an action, for the colour
    label: str
    text: str
    detail: str = ""
    path: str | None = None


class Section(NamedTuple):
    title: str
    lines: list[Line]
    more: int


def subject(digest: Digest) -> str:
    actions = Counter(one.action for one in digest.decisions)
    broken = len(digest.broken) + sum(problem.failed for problem in digest.problems)
    silent = len(digest.stale) + sum(not problem.failed for problem in digest.problems)
    parts = [
        (
            len(digest.corrections),
            "Correction" if len(digest.corrections) == 1 else f"Corrections ({len(digest.corrections)})",
        ),
        *(
            (actions[action], f"{actions[action]:,} {words}")
            for action, words in (
                (Action.SHIP, "to ship"),
                (Action.STOP, "to stop"),
                (Action.NO_DIFFERENCE, "with no difference"),
            )
        ),
        (broken, f"{broken:,} need{'s' * (broken == 1)} fixing"),
        (silent, f"{silent:,} without data"),
        (len(digest.changes), counted(len(digest.changes), "shift")),
        (len(digest.running), f"{len(digest.running):,} running"),
        (len(digest.history), f"{len(digest.history):,} from the past"),
    ]
    return f"Experiments, {Calendar.DATE.words(period_of(digest.day))}: " + (
        ", ".join(text for count, text in parts if count) or "nothing new"
    )


def sections(digest: Digest, most: int) -> list[Section]:
    def line(one: Summary, text: str | None = None, label: str | None = None, tone: str | None = None) -> Line:
        detail = " · ".join(
            filter(None, [one.figures, one.progress, counted(one.warnings, "warning") if one.warnings else ""])
        )
        return Line(
            one.name,
            tone or one.action or "wait",
            label or LABELS[one.action],
            text or one.headline,
            detail,
            page_path(one.name),
        )

    grouped = {
        "Corrections": [
            line(one, f'Correction: we said "{said}". That no longer holds. {one.headline}', "Correction", "fix_data")
            for one, said in digest.corrections
        ],
        "New decisions": [line(one) for one in wins_first(digest.decisions)],
        "Broken or stale": [
            *(
                Line(problem.name, "fix_data", "Failed" if problem.failed else "No data", problem.detail)
                for problem in digest.problems
            ),
            *(line(one) for one in digest.broken),
            *(line(one, f"No data since {one.last_words}.", "Stale", "fix_data") for one in digest.stale),
        ],
        "Shifts": [line(one, text, "Shift", "wait")._replace(detail="") for one, text in digest.changes],
        "Running": [line(one) for one in digest.running],
        "Decided earlier, still collecting data": [line(one) for one in digest.standing],
        "Past experiments, newly loaded": [line(one)._replace(detail="") for one in digest.history],
    }
    return [
        Section(title, [_shortened(one) for one in lines[:most]], max(len(lines) - most, 0))
        for title, lines in grouped.items()
        if lines
    ]


def email_html(digest: Digest, site_url: str | None, most: int) -> str:
    return render("email.html", subject=subject(digest), sections=sections(digest, most), site_url=site_url)


def plain_text(digest: Digest, site_url: str | None, most: int) -> str:
    return render("email.txt", subject=subject(digest), sections=sections(digest, most), site_url=site_url)


def chat_text(digest: Digest, site_url: str | None) -> str:
    """Chat apps act on mentions, links and markup, so in users' text those signs become look-alikes."""
    inert = str.maketrans({"<": "\u2039", ">": "\u203a", "@": "\uff20", "[": "(", "]": ")", "`": "'", "*": "\u2217"})
    lines = [
        f"{line.name}: {line.text}".translate(inert) for section in sections(digest, 5)[:4] for line in section.lines
    ]
    return "\n".join([*lines, *([f"{site_url}/{INDEX}"] if site_url else [])]) or "Nothing new."


def _shortened(line: Line) -> Line:
    def short(text: str) -> str:
        text = " ".join("".join(char if char.isprintable() else " " for char in text[: 2 * LONGEST_TEXT]).split())
        return text if len(text) <= LONGEST_TEXT else textwrap.wrap(text, LONGEST_TEXT)[0] + " …"

    return line._replace(name=short(line.name), text=short(line.text), detail=short(line.detail))
