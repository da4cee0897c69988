"""A file in any usual form reads back the same as its clean twin."""

import csv
import gzip
import io
from datetime import date, timedelta
from functools import cache

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from liftwatch import analyze

DAYS = [date(2026, 1, 3) + timedelta(number) for number in range(4)]
COUNTS = pd.DataFrame(
    [
        (day, arm, 12_400 + 310 * (index % 2) + 7 * place, 950 + 40 * index + place)
        for index, day in enumerate(DAYS)
        for place, arm in enumerate(["control", "crème"])
    ],
    columns=["date", "variant", "visitors", "conversions"],
)
USERS = pd.DataFrame(
    [(DAYS[user % 4], ["control", "crème"][user % 3 % 2], user % 5 < 2, user % 5 * 617.25) for user in range(30)],
    columns=["date", "variant", "converted", "revenue"],
)
DATES = [
    "%Y-%m-%d",
    "%Y%m%d",
    "%-d.%-m.%Y",
    "%b %-d, %Y",
    "%d/%m/%Y",
    "%-m/%-d/%y",
    "%Y/%m/%d",
    "%-d %B %Y",
    "%Y-%m-%dT12:00:00+02:00",
    "%a, %b %-d",
]
quick = settings(derandomize=True, max_examples=40, deadline=None)


def figures(data):
    results = analyze(data, name="twin", year=2026, all_days=True).results
    return results[["date", "variant", "visitors", "mean", "control_mean"]].assign(variant=results.variant.str.lower())


@cache
def clean(per_user):
    return figures(USERS if per_user else COUNTS)


@quick
@given(st.data(), st.booleans())
def test_text_files(tmp_path_factory, data, per_user):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    separator, date_form, case, pad = (
        pick(",", ";", "\t", "|"),
        pick(*DATES),
        pick(str, str.upper, str.title),
        pick("{}", " {} "),
    )
    group, decimal = (
        pick(("", "."), (",", "."), (" ", ".")) if separator != ";" else pick(("", ","), (".", ","), ("\xa0", ","))
    )
    flags, money = pick(("no", "yes"), ("FALSE", "TRUE"), ("0", "1")), pick("{}", "${}", "{} €")

    def cell(value):
        if isinstance(value, date):
            return value.strftime(date_form)
        if isinstance(value, bool | str):
            return flags[value] if isinstance(value, bool) else case(value)
        text = f"{value:,}".translate({ord(","): group, ord("."): decimal})
        return money.format(text) if isinstance(value, float) else text

    frame = USERS if per_user else COUNTS
    rows = [
        [pad.format(cell(value)) for value in cells] for cells in [list(frame), *frame.astype(object).values.tolist()]
    ]
    rows[3:3] = pick([], [[]], [[""] * 4])
    rows += pick([], [["Total", "", "99", "9"]])
    above = pick([], [["Weekly report", "", "", ""], []], [["# Exported today"], ["# by the growth team"]])
    file = io.StringIO()
    csv.writer(
        file,
        delimiter=separator,
        lineterminator=pick("\n", "\r\n", "\r"),
        quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    ).writerows(above + rows)
    encoding = pick("utf-8", "utf-8-sig", "utf-16", "cp1252")
    content, packed = file.getvalue().encode(encoding), pick(False, True)
    path = tmp_path_factory.mktemp("twin") / ("a.csv.gz" if packed else "a.csv")
    path.write_bytes(gzip.compress(content) if packed else content)
    # One accented letter can't tell code pages apart, so a name may come out wrong. No figure may.
    unsure = ["variant"] if encoding == "cp1252" else []
    pd.testing.assert_frame_equal(figures(path).drop(columns=unsure), clean(per_user).drop(columns=unsure))


@quick
@given(st.sampled_from(["xlsx", "ods", "parquet", "json", "jsonl"]), st.booleans(), st.booleans())
def test_other_formats(tmp_path_factory, suffix, per_user, dates_as_text):
    frame, path = USERS if per_user else COUNTS, tmp_path_factory.mktemp("twin") / f"a.{suffix}"
    frame = frame.assign(
        date=[day.strftime("%d/%m/%Y") for day in frame.date] if dates_as_text else pd.to_datetime(frame.date)
    )
    if suffix == "parquet":
        frame.to_parquet(path)
    elif suffix.startswith("json"):
        frame.to_json(path, orient="records", lines=suffix == "jsonl", date_format="iso")
    else:
        frame.to_excel(path, index=False, startrow=2, engine="odf" if suffix == "ods" else "openpyxl")
    pd.testing.assert_frame_equal(figures(path), clean(per_user))
