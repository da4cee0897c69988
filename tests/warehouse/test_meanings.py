"""Files that read without an error in more than one way: the right one, or a question."""

import re

import numpy as np
import pandas as pd
import pytest

from liftwatch import Mistake, analyze
from tests.helpers import day, page, row

RANDOM = np.random.default_rng(1)
USERS = pd.DataFrame(
    {
        "user": range(600),
        "variant": ["A", "B"] * 300,
        "time": pd.Timestamp(day(1)) + pd.to_timedelta(np.arange(600) * 719, "s"),
        "device": RANDOM.choice(["phone", "tablet"], 600),
        "converted": RANDOM.random(600) < 0.3,
    }
).assign(revenue=lambda users: users.converted * (users.user + 1), date=lambda users: users.time.dt.date)
TRUTH = USERS.groupby("variant").converted.agg(["size", "sum"]).values.ravel().tolist()
REVENUE = USERS.query("variant == 'B'").revenue.sum() / 300
ASSIGNED = USERS[["user", "variant", "time"]]
BOUGHT = USERS[USERS.converted][["user", "time", "revenue"]].assign(event="purchase")


def counts(*keys):
    return USERS.groupby([*keys], as_index=False).converted.agg(visitors="size", conversions="sum")


def is_right(data, **options):
    results = analyze(data, **options).results
    assert results.loc[0, ["control_visitors", "control_conversions", "visitors", "conversions"]].tolist() == TRUTH
    return results


@pytest.mark.parametrize(
    ("size", "keys", "flag"),
    [("n", [], int), ("Freq", [], bool), ("count", ["date"], bool), ("users", ["date", "device"], int)],
)
def test_counts_grouped_by_outcome(save, size, keys, flag):
    grouped = USERS.astype({"converted": flag}).groupby([*keys, "variant", "converted"]).size().reset_index(name=size)
    is_right(save(grouped.to_csv()))


@pytest.mark.parametrize("header", ["variant,hour,visitors,conversions", "variant,is_mobile,visitors,converted"])
def test_rare_conversions_are_not_taken_for_an_outcome(save, header):
    assert row(analyze(save(f"{header}\nA,0,50,0\nA,1,60,1\nB,0,50,1\nB,1,60,0"))).conversions == 1


def test_users_with_a_size_are_not_taken_for_counts():
    users = USERS[["variant", "time", "converted"]].assign(size=3)
    users.loc[users.query("variant == 'A'").drop_duplicates("converted").index, "time"] = USERS.time[0]
    is_right(users)


def test_a_quiet_days_subtotal_is_left_out_too(save):
    rows = "".join(f"{arm},phone,301,2\n{arm},desktop,206,1\n{arm},,507,3\n" for arm in "AB")
    assert row(analyze(save(f"variant,device,visitors,conversions\n{rows}"))).visitors == 507


@pytest.mark.parametrize(
    "text",
    [
        "Metric,Control,New,Difference\nVisitors,10000,10050,50\nConversions,500,520,20",
        "Metric,Control,New,Change\nVisitors,10000,10050\nConversions,500,520\nRate,5%,5.2%,4%",
        "Users,20050\nConversions,1020\n\nvariant,visitors,conversions\nVariant A,10000,500\nVariant B2,10050,520",
        "variant,new_user_flag,visitors,conversions\nA,Y,9000,400\nA,N,1000,100\nB,Y,9050,400\nB,N,1000,120",
    ],
)
def test_what_only_looks_odd_is_read(save, text):
    assert (row(analyze(save(text))).visitors, row(analyze(save(text))).conversions) == (10_050, 520)


def test_days_across_are_not_arms(save):
    path = save("Metric,2026-03-01,2026-03-02\nVisitors,1000,1010\nConversions,50,52")
    assert row(analyze(path, baseline=0.05)).visitors == 2010


def test_midnights_are_days_from_an_exports_first_row_on(project):
    project.configure(top='timezone = "America/New_York"')
    for last in (1, 4):
        rows = "".join(f"{day(n)}T00:00:00Z,{1000 + n},5\n" for n in range(1, last + 1))
        (project.path / "counts.csv").write_text(f"date,visitors,conversions\n{rows}")
        project.run(last)
    assert project.query("select visitors from counts order by period") == [(1001,), (1002,), (1003,), (1004,)]


@pytest.mark.parametrize("label", [None, "Alle Geräte", "*"])
def test_a_subtotal_is_known_by_its_sum_whatever_its_label(save, label):
    rollup = pd.concat([counts("date", "variant", "device"), counts("date", "variant").assign(device=label)])
    is_right(save(rollup.to_csv(index=False)))
    is_right(rollup, segment="device")


def test_a_total_or_a_missing_label_is_no_arm(save):
    assert (
        row(
            analyze(save("variant,visitors,conversions\nA,1012,50\nB,995,61\nÖsszesen,2007,111\n(not set),90,1"))
        ).visitors
        == 995
    )
    split = "variant,visitors,conversions\nA,1000,50\nB,1000,50\nC,2000,100"
    assert len(analyze(save(split)).results) == 2


@pytest.mark.parametrize("heading", ["goal", "flag_key", "Date range", "Ziel"])
def test_rows_for_several_goals_or_tests_are_not_added_up(heading):
    first = counts("date", "variant")
    both = pd.concat([first.assign(**{heading: "buy"}), first.assign(**{heading: "look", "conversions": 40})])
    with pytest.raises(Mistake, match=f'a row for each "{heading}".*--metric'):
        analyze(both)
    is_right(both, where=f"\"{heading}\" = 'buy'")
    assert len(analyze(both, metric=heading).results) == 2


def test_rows_for_each_device_are_added_up_and_the_load_says_so(capsys):
    is_right(counts("date", "variant", "device"))
    assert 'Added up the rows for each "device"' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("names", "one_test"),
    [(("Feb26", "März"), True), (("Week 1", "Week 2"), True), (("US", "UK"), False), (("Test 1", "Test 2"), False)],
)
def test_sheets_with_all_the_arms_are_one_test_only_if_named_so(tmp_path, names, one_test):
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        for name, rows in zip(names, (slice(4), slice(4, None)), strict=True):
            counts("date", "variant")[rows].to_excel(writer, sheet_name=name, index=False)
    is_right(book, add_files=not one_test)
    if not one_test:
        with pytest.raises(Mistake, match="--add-files") as refusal:
            analyze(book)
        assert set(analyze(book, query=re.search('"(select.*)"', str(refusal.value))[1]).results.experiment) == {*names}


def test_a_file_that_replaces_another_is_named(save, tmp_path, capsys):
    save(counts("date", "variant")[:-2].assign(visitors=500).to_csv(), "old.csv")
    save(counts("date", "variant").to_csv(), "new.csv")
    is_right(tmp_path / "*.csv")
    assert re.search("On 4 days.*old.csv.*--add-files", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("variant,visitors,conversions\nHomepage,100,5\nVariant A,100,9", "--control"),
        ("variant,visitors,conversions\nExisting,100,5\nA,100,9", "--control"),
        ("variant,is_control,visitors,conversions\nB,true,100,5\nA,false,100,9", 'marks "B".*--control'),
        ("cohort,visitors,conversions\nControl,100,5\nNew,100,9", '"cohort" may hold the arms.*--variant'),
        ("variant,count,sum,mean\nA,100,5,0.05\nB,100,9,0.09", "--conversions"),
        ("variant,visitors,conversion\nA,100,5%\nB,100,9%", "a rate, not a count"),
        ("variant,revenue,currency\nA,5,USD\nB,900,JPY", 'mixes "JPY", "USD"'),
        ("user,variant,converted\n1.23E+17,A,1\n1.23E+17,B,0", "a spreadsheet has rounded"),
        ("user,variant,converted\n1,A,1\n(not set),B,0", "line 3.*without a user"),
        ("user,variant,event\n1,A,purchase", "--events"),
        ("month,day,variant,visitors,conversions\n2,28,A,100,5\n3,1,A,100,5", "--date"),
    ],
)
def test_a_meaning_in_doubt_is_asked_about(save, text, words):
    with pytest.raises(Mistake, match=words):
        analyze(save(text))


def test_a_day_of_the_month_is_not_a_day_number(save):
    path = save(
        "year,month,day,variant,visitors,conversions\n"
        + "".join(f"2026,{date},{arm},100,5\n" for date in ("2,28", "3,1") for arm in "AB")
    )
    with pytest.raises(Mistake, match="separate columns") as refusal:
        analyze(path, date="day")
    assert str(row(analyze(path, query=re.search('"(select.*)"', str(refusal.value))[1])).date.date()) == "2026-03-01"


def test_overlapping_exports_count_an_amount_once(save, tmp_path):
    for name, rows in (("users", USERS.drop(columns="date")), ("events", BOUGHT)):
        for part in (rows[rows.user < 400], rows[rows.user > 200]):
            save(part.to_csv(index=False), f"{name}/{part.user.min()}.csv")
    by_user = is_right(tmp_path / "users/*.csv")
    by_event = is_right(ASSIGNED, events=tmp_path / "events/*.csv", conversions="purchase", value="revenue")
    assert [by_user["mean"][1], by_event["mean"][1]] == pytest.approx([REVENUE] * 2)


@pytest.mark.parametrize(("ours", "theirs"), [("{:05}", "{}"), ("Ann{}@Example.com", "ann{}@example.com")])
def test_ids_match_however_each_table_writes_them(ours, theirs):
    events = BOUGHT.assign(user=BOUGHT.user.map(theirs.format))
    is_right(ASSIGNED.assign(user=ASSIGNED.user.map(ours.format)), events=events)


def test_ids_of_another_kind_are_refused():
    with pytest.raises(Mistake, match="ids are of another kind"):
        analyze(ASSIGNED, events=BOUGHT.assign(user=BOUGHT.user.map("u-{}".format)))


def test_an_email_address_that_repeats_is_asked_about():
    users = USERS.drop(columns=["user", "date", "revenue"]).assign(email=USERS.user.map("{}@example.com".format))
    is_right(users)
    with pytest.raises(Mistake, match="--user"):
        analyze(pd.concat([users, users[::3]]))
    is_right(pd.concat([users, users[::3]]), user="email")


@pytest.mark.parametrize("form", ["%m/%d/%Y %H:%M", "%Y-%m-%d 00:00:00"])
def test_times_cut_to_minutes_or_days_are_not_before_exposure(save, form):
    is_right(ASSIGNED, events=save(BOUGHT.to_csv(index=False, date_format=form)))


def test_events_that_do_not_count_are_counted(capsys):
    early, strangers = BOUGHT[:2].assign(time=pd.Timestamp(day(0))), BOUGHT[:3].assign(user=-1)
    is_right(ASSIGNED, events=pd.concat([BOUGHT, early, strangers]))
    assert "Left out 2 events from before exposure. Left out 3 events of users in no" in capsys.readouterr().err


def test_running_totals_name_their_setting_on_the_page():
    days = pd.DataFrame({"date": [day(number) for number in range(1, 11)], "visitors": np.arange(1, 11) * 1000})
    text = page(analyze(pd.concat(days.assign(variant=arm, conversions=days.visitors // 20) for arm in "AB")))
    assert "--cumulative" in text
    assert "<code>" not in text


def test_a_blank_covariate_is_0_with_one_row_or_several():
    users = USERS.assign(before=USERS.revenue.where(USERS.index % 3 > 0))
    users = pd.concat([users, users[::2].assign(revenue=0)])
    blank, zero = (row(analyze(one, value="revenue", covariate="before")) for one in (users, users.fillna(0)))
    assert blank.lift_low == pytest.approx(zero.lift_low)
