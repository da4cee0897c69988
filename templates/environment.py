"""Jinja, set to escape users' text and to fail on a name that doesn't exist."""

import re
from functools import cache
from math import isfinite
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

from liftwatch.model.findings import CLEAR_CHANGE
from liftwatch.stats.resampling import RESAMPLES
from liftwatch.stats.sequential import SPENT_BY_PLAN_END
from liftwatch.templates import charts, findings, geometry, links, numbers, sentences

FOLDER = Path(__file__).parent / "html"
LABELS = {
    "ship": "Ship",
    "stop": "Stop",
    "wait": "Keep running",
    "no_difference": "No difference",
    "fix_data": "Fix data",
    None: "Series",
    "better": "Better",
    "worse": "Worse",
    "keep_running": "Too early",
    "inconclusive": "No clear change",
    "invalid": "Invalid",
}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(FOLDER),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=FileSystemBytecodeCache(),
    )
    style = re.sub(r"\s*([{};,])\s*|/\*.*?\*/", r"\1", (FOLDER / "style.css").read_text(encoding="utf-8"))
    environment.globals.update(
        say=numbers,
        words=sentences,
        findings=findings,
        charts=charts,
        geometry=geometry,
        links=links,
        labels=LABELS,
        style=Markup(style),
        CLEAR_CHANGE=CLEAR_CHANGE,
        RESAMPLES=RESAMPLES,
        SPENT_BY_PLAN_END=SPENT_BY_PLAN_END,
    )
    environment.tests["finite"] = isfinite
    environment.filters["coded"] = _coded
    return environment


def _coded(message: str) -> Markup:
    """Messages put settings in backticks."""
    return Markup(re.sub(r"`([a-z_ =]+)`", r"<code>\1</code>", str(escape(message))))


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)
