"""Remakes the README's picture from the demo: python -m benchmarks.screenshots"""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.projects import LIFTWATCH

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


@contextmanager
def chromium(path):
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=OFFLINE) as browser:
        yield browser


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium(shutil.which("chromium")) as browser:
        subprocess.run([*LIFTWATCH, "demo", folder], check=True)
        page = browser.new_page(viewport={"width": 980, "height": 860})
        page.goto(Path(folder, "site", "experiments", "checkout-button.html").as_uri())
        page.screenshot(path=Path(__file__).parents[1] / "docs" / "report.png")
