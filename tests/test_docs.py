"""The manual's examples run, and nothing public is missing from it."""

import re
import shlex

import pytest

from liftwatch.cli import liftwatch
from liftwatch.model.tables import PUBLIC_TABLES
from liftwatch.settings.keywords import keywords
from liftwatch.settings.project import read_project
from liftwatch.settings.validation import SECTIONS
from liftwatch.warehouse.connection import Warehouse
from tests.helpers import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def manual(*names):
    return "".join((ROOT / "docs" / f"{name}.md").read_text() for name in names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch, prefect_server):
    monkeypatch.chdir(tmp_path)
    for language, name, body in re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        if language in ("csv", "toml"):
            (tmp_path / (name or "liftwatch.toml")).write_text(body)
        if language == "toml":
            read_project(tmp_path)
        elif language == "python":
            exec(body, {})
        elif language == "console":
            for line, *shown in (example.splitlines() for example in body.split("$ liftwatch ")[1:]):
                printed = cli(*shlex.split(line), cwd=tmp_path, env=prefect_server).stdout
                assert [text for text in shown if text not in printed] == [], printed
    for path, _, anchor in re.findall(r"\]\((?!http)([^)#]*)(#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower()


def test_every_command_and_option_is_documented():
    text, settings = manual("commands"), {f"--{name.replace('_', '-')}" for name in keywords()}
    for name, command in liftwatch.commands.items():
        (line,) = (line for line in text.splitlines() if line.startswith(f"| `liftwatch {name}"))
        options = {flag for option in command.params for flag in option.opts if flag.startswith("--")}
        options -= settings if name in ("report", "init") else set()
        assert [flag for flag in options if f"`{flag}" not in line + text.partition("|")[0]] == []


def test_every_setting_and_output_field_is_documented():
    names = {field.alias or name for own in SECTIONS for name, field in own.model_fields.items() if field.description}
    assert [name for name in names if f"`{name}`" not in manual("settings", "input")] == []
    with Warehouse().reading() as connection:
        fields = {row[0] for table in PUBLIC_TABLES for row in connection.execute(f"describe {table}").fetchall()}
    assert [name for name in fields if f"`{name}`" not in manual("reading-a-report")] == []
