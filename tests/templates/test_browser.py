"""The demo's site in Chromium, from file://."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe

from benchmarks.screenshots import chromium
from liftwatch import analyze
from tests.helpers import cli, program

pytestmark = pytest.mark.xdist_group("browser")
NAMES = ["cart/v2", "cart-v2", "Cart-V2", "..", "=1+1", "<script>alert(1)</script>", "结账", "x" * 300]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with a user's own flows")
    (folder / "flows").mkdir()
    for shadow in ("flows/__init__.py", "tasks.py"):
        (folder / shadow).write_text("raise SystemExit('shadowed')")
    assert "Email:" in cli("demo", cwd=folder).stdout
    return folder / "demo" / "site"


@pytest.fixture(scope="module")
def browser():
    with chromium(program("chromium")) as started:
        yield started


@pytest.fixture
def open_page(browser):
    faults = []

    def opened(**options):
        page = browser.new_page(viewport={"width": 360, "height": 740}, **options)
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on(
            "request",
            lambda request: None if request.url.startswith(("file:", "data:")) else faults.append(request.url),
        )
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert faults == []


def crawl(page, site):
    """Visits every page that links lead to, with all its folds open."""
    waiting, seen = [site / "index.html"], set()
    while waiting:
        if (path := waiting.pop()) in seen:
            continue
        seen.add(path)
        assert path.is_file()
        assert path.is_relative_to(site)
        if path.suffix == ".html":
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
            waiting += [
                Path(unquote(urlsplit(link).path))
                for link in page.evaluate("[...document.links].map(link => link.href)")
            ]
            yield path
    assert seen == {path for path in site.rglob("*") if path.is_file()}


def test_every_link_works_and_the_demo_shows_every_action(site, open_page):
    page = open_page()
    badges = {page.locator(".badge").first.text_content() for _ in crawl(page, site)}
    assert badges >= {"Ship", "Stop", "Keep running", "No difference", "Fix data", "Series"}


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_no_serious_accessibility_finding(site, open_page, scheme):
    page, names = (
        open_page(color_scheme=scheme),
        ["checkout-button", "free-shipping", "signup-redirect", "newsletter", "pricing-page"],
    )
    for path in [site / "index.html", *site.glob("days/*"), *(site / "experiments" / f"{name}.html" for name in names)]:
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        found = Axe().run(page).response["violations"]
        assert [
            (one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")
        ] == [], path


def test_the_archive_can_be_searched_and_sorted_and_reads_without_script(site, open_page):
    page, plain = open_page(), open_page(java_script_enabled=False)
    for each in (page, plain):
        each.goto((site / "index.html").as_uri())
    assert plain.locator("#archive tbody tr:visible").count() == 24
    page.get_by_role("button", name="Lift").click()
    lifts = [float(cell.get_attribute("data-value")) for cell in page.locator("td[data-value]").all()]
    assert (len(lifts), lifts) == (24, sorted(lifts))
    page.get_by_role("searchbox").fill("TEST-07")
    assert page.locator("#archive tbody a").all_text_contents() == ["past-test-07"]


def test_users_text_stays_text(tmp_path, open_page):
    rows = [
        (name, date, arm, "<i>x</i>", 1000, 50)
        for name in NAMES
        for date in ("2026-01-01", "2026-01-02")
        for arm in ("control", "A&B <new>", '="><img src=x>')
    ]
    frame = pd.DataFrame(rows, columns=["experiment", "date", "variant", "segment", "visitors", "conversions"])
    analyze(frame, hypothesis="<b onclick=1>bold</b>").save(site := tmp_path / "site")
    page, titles = open_page(), []
    for path in crawl(page, site):
        if path.parent.name == "experiments":
            titles.append(page.locator("h1").text_content())
            assert all(
                text in page.locator("main").text_content()
                for text in ("A&B <new>", "<b onclick=1>", "segment=<i>x</i>")
            )
            assert page.locator("img, script, [onclick]").count() == 0
            assert '"\'=""><img src=x>"' in path.with_suffix(".csv").read_text()
    assert sorted(titles) == sorted(NAMES)
    assert len({path.name.lower() for path in site.glob("experiments/*.html")}) == len(NAMES)
