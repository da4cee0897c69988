"""What the digest reports from day to day, and reports only once."""

import numpy as np
import pandas as pd
import pytest

from tests.flows.days import EVEN, WINS
from tests.helpers import day


def test_an_earlier_date_rewinds_nothing(project):
    project.write([EVEN] * 5)
    project.run(5)
    site = project.site()
    project.run(3)
    assert project.site() == site
    assert [path.name for path in (project.path / "outbox").iterdir()] == [f"{day(5)}.eml"]


def test_missed_days_are_caught_up_with_one_email(project):
    project.write([WINS] * 9)
    project.run(5)
    project.run(9)
    assert project.query("select count(*) from results") == [(9,)]
    assert len(list((project.path / "outbox").iterdir())) == 2
    assert "1 to ship" in project.mail(9)


@pytest.mark.parametrize("backfilled", [False, True])
def test_restated_counts_bring_one_correction(project, backfilled):
    project.write([WINS] * 7)
    project.run(7)
    project.write([EVEN] * 9)
    if backfilled:
        project.backfill(7)
    project.run(8)
    project.run(9)
    assert ('Correction: we said "ship B"' in project.mail(8), "Correction" in project.mail(9)) == (True, False)
    assert "withdrawn: restated counts" in project.text("experiments/web.html")
    assert "Ship B" in project.text(f"days/{day(7)}.html")


def test_a_change_is_mentioned_once(project):
    conversions = np.random.default_rng(1).binomial(5000, np.repeat([0.05, 0.09], [25, 10]))
    pd.DataFrame({"date": map(day, range(1, 36)), "visitors": 5000, "conversions": conversions}).to_csv(
        project.path / "site.csv", index=False
    )
    for number in (24, 29, 30, 35):
        project.run(number)
    assert ["SHIFTS" in project.mail(number) for number in (24, 29, 30, 35)] == [False, True, False, False]


def test_silence_is_at_the_top_of_the_site_and_the_email(project):
    project.configure(sources='[sources.web]\npath = "counts.csv"\n[sources.app]\npath = "app.csv"')
    project.write([EVEN] * 3)
    project.write([], "app.csv")
    assert not any(problem.failed for problem in project.run(7).problems)
    for text in (project.text()[:250], project.mail(7)[:250]):
        assert "No data since 4 Mar 2026" in text
        assert "no data yet" in text


def test_history_is_listed_once_and_not_as_a_decision(project):
    project.write([WINS] * 7)
    project.run(60)
    project.run(61)
    assert [project.mail(number).splitlines()[0].partition(": ")[2] for number in (60, 61)] == [
        "1 from the past",
        "nothing new",
    ]
