from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from liftwatch import Mistake, analyze
from tests.helpers import check, day, row


def at(number, hour=12):
    return f"{day(number)} {hour:02}:00:00"


ASSIGNED = pd.DataFrame(
    [
        ("a1", "A", at(1)),
        ("a2", "A", at(1)),
        ("b1", "B", at(1)),
        ("b1", "B", at(2)),
        ("b2", "B", at(2)),
        ("both", "A", at(1)),
        ("both", "B", at(2)),
    ],
    columns=["user", "variant", "time"],
)
EVENTS = pd.DataFrame(
    [
        ("a1", "purchase", at(1, 9), 99),  # before exposure
        ("b1", "purchase", at(3), 10),
        ("b1", "purchase", at(5), 30),
        ("b2", "view", at(2, 13), None),
        ("both", "purchase", at(3), 50),
        ("stranger", "purchase", at(3), 70),
    ],
    columns=["user", "event", "time", "value"],
)


def by_day(metric, last=6, **settings):
    results = analyze(
        ASSIGNED, events=EVENTS, conversions="purchase", value="value", as_of=day(last), all_days=True, **settings
    ).results
    return [
        ((one.date.date() - day(0)).days, one.visitors, one.mean, one.control_mean)
        for one in results.query("metric == @metric").itertuples()
    ]


def test_a_user_counts_once_and_converts_on_the_day_it_happens():
    assert by_day("purchase") == [(1, 1, 0, 0), (2, 2, 0, 0), (3, 2, 0.5, 0), (5, 2, 0.5, 0)]
    assert by_day("value") == [(1, 1, 0, 0), (2, 2, 0, 0), (3, 2, 5, 0), (5, 2, 20, 0)]


def test_with_a_window_only_users_whose_window_has_closed_count():
    assert by_day("value", window_days=3) == [(4, 1, 10, 0), (5, 2, 5, 0)]
    assert by_day("purchase", last=4, window_days=3) == [(4, 1, 1, 0)]


def test_a_user_in_two_variants_is_left_out_of_both():
    analysis = analyze(ASSIGNED, events=EVENTS, conversions="purchase")
    assert (row(analysis).visitors, row(analysis).control_visitors) == (2, 2)
    assert check(analysis, "crossovers").detail.startswith("1 user was in more than one arm")


def test_users_from_before_the_start_bring_no_conversions():
    assert (
        row(
            analyze(ASSIGNED.drop([3, 6]), events=EVENTS, conversions="purchase", start=day(2), weights="A=1,B=1")
        ).conversions
        == 0
    )


def test_an_event_with_only_a_date_may_follow_an_exposure_that_day():
    assert row(analyze(ASSIGNED, events=EVENTS.assign(time=EVENTS.time.str[:10]), conversions="view")).conversions == 1


def test_times_with_and_without_offsets_meet_on_the_projects_clock():
    events = pd.DataFrame(
        {"user": ["b2", "a1"], "event": "buy", "time": [f"{day(2)}T11:30:00Z", f"{day(1)}T10:30:00Z"]}
    )
    result = row(analyze(ASSIGNED, events=events, timezone="Europe/Berlin"))
    assert (result.conversions, result.control_conversions) == (1, 0)


def test_which_event_counts_is_not_guessed():
    with pytest.raises(Mistake, match=r'"purchase", "view".*--conversions'):
        analyze(ASSIGNED, events=EVENTS)


def test_a_misspelt_event_is_not_read_as_no_conversions():
    with pytest.raises(Mistake, match='Did you mean "purchase"'):
        analyze(ASSIGNED, events=EVENTS, conversions="purchases")


def test_repeated_rows_of_a_user_are_one_visitor():
    frame = pd.DataFrame(
        {"user_id": [1, 1, 2, 3, 3], "variant": list("AAABB"), "converted": [0, 1, 0, 1, 1], "revenue": [0, 5, 0, 7, 8]}
    )
    assert analyze(frame).results[["visitors", "mean", "control_mean"]].values.tolist() == [[1, 1, 0.5], [1, 15, 2.5]]


def test_events_in_a_project_agree_with_pandas_and_no_id_is_stored(project):
    rng, users = np.random.default_rng(1), np.array([f"person-{number}" for number in range(3000)])

    def times(count):
        return pd.Timestamp(day(1), tz="UTC") + pd.to_timedelta(rng.integers(0, 9 * 86_400, count), "s")

    assigned = pd.DataFrame(
        {
            "user": users,
            "variant": rng.choice(["A", "B"], 3000),
            "country": rng.choice(["DE", "FR"], 3000),
            "time": times(3000),
        }
    )
    events = pd.DataFrame(
        {
            "user": rng.choice(users, 9000),
            "event": rng.choice(["view", "order"], 9000),
            "time": times(9000),
            "amount": rng.lognormal(3, 1, 9000).round(2),
        }
    )
    assigned.to_parquet(project.path / "assigned.parquet")
    events.to_csv(project.path / "events.csv", index=False)
    project.configure(
        '[metrics.ordered]\nconversions = "order"\n[metrics.basket]\nvalue = "amount"\nevent = "order"\nper = '
        '"order"\n[metrics.spend]\nvalue = "amount"\nevent = "order"',
        '[sources.shop]\npath = "assigned.parquet"\nevents = "events.csv"\ncolumns = { segment = "country" }',
    )
    assert project.run(9).problems == []
    orders = events.query("event == 'order'").merge(assigned, on="user").query("time_x >= time_y")
    spend = orders.groupby("user").amount.sum().reindex(users, fill_value=0).set_axis(assigned.index)
    results = {(one["metric"], one["segment"]): one for one in project.exported(all_days=False)["results"]}
    in_b = assigned.variant == "B"
    assert results["ordered", None]["conversions"] == (spend[in_b] > 0).sum()
    assert results["basket", None]["mean"] == pytest.approx(orders.query("variant == 'B'").amount.mean())
    assert results["spend", "country=DE"]["mean"] == pytest.approx(spend[in_b & (assigned.country == "DE")].mean())
    assert results["spend", None]["p_approx"] == pytest.approx(
        stats.ttest_ind(spend[in_b], spend[~in_b], equal_var=False).pvalue
    )
    stored = project.stored()
    assert "person-" not in repr(stored)
    project.run(9)
    assert project.stored() == stored


def test_the_values_of_different_events_are_not_added_unasked():
    events = EVENTS.fillna({"value": 8})
    with pytest.raises(Mistake, match='"purchase", "view" all have values'):
        analyze(ASSIGNED, events=events, value="value")
    assert row(analyze(ASSIGNED, events=events, value="purchase")).mean == 20


def cohorts(days=10):
    """100 users an arm each day. All of B's ask for a refund five days later."""
    users = pd.DataFrame(
        {
            "user": range(200 * days),
            "variant": list("AB") * 100 * days,
            "date": np.repeat([day(n + 1) for n in range(days)], 200),
        }
    )
    refunds = users.query("variant == 'B'").assign(event="refund", date=lambda rows: rows.date + timedelta(5))
    return users, pd.concat([refunds, users[::3].assign(event="buy")])[["user", "event", "date"]]


@pytest.mark.parametrize(
    ("settings", "users"), [({"end": day(8)}, 800), ({"exclude_dates": [day(8)]}, 900), ({"start": day(3)}, 800)]
)
def test_a_window_is_cut_by_the_day_of_exposure(settings, users):
    assigned, events = cohorts()
    result = row(analyze(assigned, events=events, conversions="refund", window_days=7, as_of=day(30), **settings))
    assert (result.visitors, result.conversions) == (users, users)


def test_a_primary_whose_window_is_still_open_stays_primary():
    assigned, events = cohorts()
    analysis = analyze(
        assigned, events=events, conversions=["refund", "buy"], window_days={"refund": 14}, as_of=day(10)
    )
    assert analysis.results[["metric", "visitors"]].values.tolist() == [["refund", 0], ["buy", 1000]]
    assert analysis.experiments.action[0] == "wait"


def test_a_launch_needs_a_window_when_users_come_back():
    assigned, events = cohorts()
    options = {"events": events, "conversions": "refund", "launch": day(5), "variant": "none"}
    with pytest.raises(Mistake, match="--window-days"):
        analyze(assigned, **options)
    result = row(analyze(assigned, window_days=7, **options))
    assert (result.control_visitors, result.visitors, result.lift) == (800, 1200, 0)


def test_a_rolling_export_of_returning_users_is_refused(project):
    visits = pd.DataFrame(
        [(user, "AB"[user % 2], day(n), 0) for user in range(20) for n in range(1, 6)],
        columns=["user", "variant", "date", "converted"],
    )
    visits.to_csv(project.path / "visits.csv", index=False)
    project.run(4)
    visits[visits.date > day(1)].to_csv(project.path / "visits.csv", index=False)
    assert "reach back to the experiment's start" in project.run(5).problems[0].detail
    project.configure(f"[defaults]\nstart = {day(2)}")
    assert project.run(5).problems == []
    assert project.query("select visitors from results") == [(10,)]
