"""Files as people have them: the right result, or a message that names the cause."""

import gzip
import re
import time
import zipfile

import numpy as np
import pandas as pd
import pytest

from liftwatch import Mistake, analyze
from tests.helpers import day, row

HEADER = "variant,visitors,conversions\n"


def arms(*labels):
    return HEADER + "".join(f"{label},1000,50\n" for label in labels)


def dated(*dates):
    return "date," + HEADER + "".join(f'"{date}",{arm},100,5\n' for date in dates for arm in "AB")


def dates_of(analysis):
    return [str(stamp.date()) for stamp in analysis.results.date]


def test_labels_are_text_spelt_as_given(save):
    results = analyze(save(arms("1.1", "1.10", "NA", "None", "no", "007")), control="None").results
    assert {*results.variant, *results.control} == {"1.1", "1.10", "NA", "None", "no", "007"}
    assert row(analyze(save(arms("1", "2")), control=1)).control == "1"


def test_control_characters_make_no_new_arm(save):
    labels = ["A", "B"] * 30 + ["\x1b[31mA\x1b[0m", "B\0"]
    assert row(analyze(save(arms(*labels[::-1])))).control_visitors == 31_000


def test_case_and_spaces_make_no_new_arm(save):
    result = row(analyze(save(arms("Control", "control ", "CONTROL", "control.") + "B,4000,150")))
    assert (result.control, result.control_visitors) == ("Control", 4000)


@pytest.mark.parametrize(
    ("labels", "control"),
    [
        (("Variant A", "Control", "Variant B"), "Control"),
        (("new", "original"), "original"),
        (("1", "0"), "0"),
        (("on", "off"), "off"),
        (("test", "holdout_group"), "holdout_group"),
    ],
)
def test_the_control_is_found_by_its_name(save, labels, control):
    assert set(analyze(save(arms(*labels))).results.control) == {control}


def test_a_control_in_doubt_is_never_guessed(save):
    for labels in (("10% off", "free shipping"), ("control 1", "control 2")):
        with pytest.raises(Mistake, match="--control"):
            analyze(save(arms(*labels)))
    with pytest.raises(Mistake, match='the arms are "new", "original"'):
        analyze(save(arms("new", "original")), control="base")


def test_a_total_row_is_left_out_and_the_load_says_so(save, capsys):
    assert row(analyze(save(f"# Export\n# ----\n#\n{HEADER}A,450,20\nB,450,25\n,900,45,Grand total\n"))).visitors == 450
    assert "Left out 1 total row" in capsys.readouterr().err


def test_totals_of_a_column_that_is_not_used_are_not_added_in(save):
    rows = "".join(
        f"{arm},{country},{count},5\n" for arm in "AB" for country, count in (("DE", 100), ("FR", 200), ("Total", 300))
    )
    assert row(analyze(save("variant,country,visitors,conversions\n" + rows))).visitors == 300


@pytest.mark.parametrize(
    ("separator", "cell"),
    [
        (",", '"12,400"'),
        (";", "12.400"),
        (",", "12 400"),
        (",", "12400.0"),
        ("\t", "12'400"),
        (";", "12400,00"),
        (",", "1.240e4"),
    ],
)
def test_ways_to_write_a_count(save, separator, cell):
    text = "\n".join(
        separator.join(cells) for cells in (HEADER.strip().split(","), ["A", cell, "50"], ["B", cell, "60"])
    )
    assert row(analyze(save(text))).visitors == 12_400


@pytest.mark.parametrize("cell", ["12.7", "-3", "5%", "inf", "#DIV/0!", "about 5", "1 2"])
def test_a_bad_count_is_named_with_its_place(save, cell):
    with pytest.raises(Mistake, match=rf'data.csv, line 5: "{re.escape(cell)}" in column "conversions"'):
        analyze(save(f"Title\n{HEADER}A,1000,50\n\nB,1000,{cell}\n"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEADER + "A,12,400,50\nB,12,400,60", "line 2: .* longer than the header"),
        (HEADER + 'A,1000,50\n"B,1000,60\nC,1000,70\n', "line 3: a quote"),
        (HEADER + "A,1000,50\n,1000,60", "line 3: a blank in column"),
        (HEADER + "A,1000,12.700\nB,1000,13.100", "--decimal"),
        ("variant,users,sessions,conversions\nA,1,2,1\nB,1,2,1", "--visitors"),
        ("variant,people,conversions\nA,100,12\nB,100,14", "--visitors"),
        ("variant,visitors,goals\nA,100,12\nB,100,14", "--conversions"),
        ("user,variant,metric,value\n1,A,revenue,5\n1,A,load_ms,300", "a column for each metric"),
        ("variant,revenue\nA,$5\nB,€4", "one currency"),
        (HEADER, "no rows"),
        ("", "no rows"),
        (dated("03/01/2026"), "--date-format"),
        (dated("03/01/2026", "01/03/2026"), "--date-format"),
        (dated("13/01/2026", "14/01/2026", "01/15/2026"), 'line 6: "01/15/2026"'),
        (dated("2026-01-03", "04/01/2026", "05/01/2026"), "not written like the other"),
        (dated("2026-02-27", "2026-02-30"), "line 4"),
        (dated("Oct 11", "Oct 12"), "--year"),
        (dated("2026-06-10 03:30 IST"), "--date-format"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_cause(save, text, words):
    with pytest.raises(Mistake, match=words):
        analyze(save(text))


@pytest.mark.parametrize(
    ("written", "options"),
    [
        (("03/01/2026", "04/01/2026", "05/01/2026"), {}),
        (("1/3/26", "1/4/26", "1/5/26"), {}),
        (("26/01/03", "26/01/04", "26/01/05"), {}),
        (("1/3/2026 9:15 AM", "1/4/2026 11:59 PM", "1/5/2026 12:00 AM"), {}),
        (("Sat, Jan 3", "Sun, Jan 4", "Mon, Jan 5"), {"year": 2026}),
        (("3. Januar 2026", "4. Januar 2026", "5. Januar 2026"), {}),
        (("3 janv. 2026", "4 janvier 2026", "5 de enero de 2026"), {}),
        (("2026年1月3日(土)", "2026年1月4日(日)", "2026年1月5日(月)"), {}),
        (("2026010309", "2026010423", "2026010500"), {}),
        (("2026-01-03T00:00+09:00", "2026-01-04T00:00+09:00", "2026-01-05T00:00+09:00"), {}),
        (
            ("03/01/2026 1:15 AM IST", "04/01/2026 1:15 PM IST", "05/01/2026 9:00 PM IST"),
            {"date_format": "%d/%m/%Y %I:%M %p IST"},
        ),
        (("46025", "46026", "46027"), {}),
        (("1767441600", "1767528000", "1767614400"), {}),
        (("2026-01-02T23:30:00-05:00", "2026-01-04 23:30+00:00", "2026-01-06T03:00:00+0900"), {}),
        (("03|01|2026", "04|01|2026", "05|01|2026"), {"date_format": "%d|%m|%Y"}),
    ],
)
def test_ways_to_write_the_third_to_the_fifth_of_january(save, written, options):
    assert dates_of(analyze(save(dated(*written)), all_days=True, **options)) == [
        "2026-01-03",
        "2026-01-04",
        "2026-01-05",
    ]


def test_dates_with_no_year_run_on_into_the_next(save):
    assert dates_of(analyze(save(dated("Dec 31", "Jan 1")), year=2025, all_days=True)) == ["2025-12-31", "2026-01-01"]


def test_files_of_one_day_each_settle_the_order_of_dates_together(save, tmp_path):
    for number in (3, 4, 5):
        save(dated(f"0{number}/01/2026"), f"exports/{number}.csv")
    assert dates_of(analyze(tmp_path / "exports/*.csv"))[0] == "2026-01-05"


def test_a_time_counts_on_the_projects_day_whatever_the_machines(save, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    assert dates_of(analyze(save(dated("2026-06-10T03:30Z")), timezone="America/Los_Angeles")) == ["2026-06-09"]
    monkeypatch.undo()
    time.tzset()


def test_a_date_column_with_an_unusual_name_is_not_summed_away(save):
    assert dates_of(analyze(save(dated("2026-01-03", "2026-01-04").replace("date", "Datum")))) == ["2026-01-04"]


def test_a_google_analytics_export(save):
    text = (
        "# ----\n# Free form\n# Start date: 20260103\n# End date: "
        "20260104\n# ----\n\nNth day,Variant,Active users,Key events\n,,400,20,Grand total\n"
    )
    analysis = analyze(save(text + "".join(f"000{number},{arm},100,5\n" for number in (0, 1) for arm in "AB")))
    assert (dates_of(analysis), row(analysis).visitors) == (["2026-01-04"], 200)


@pytest.mark.parametrize(
    "header",
    [
        "date,control_visitors,control_conversions,B visitors,B conversions",
        "Day,Users (control),Signups (control),Users (B),Signups (B)",
        "date,controlVisitors,controlConversions,B_visitors,B_conversions",
        ",control,,B,\ndate,visitors,conversions,visitors,conversions",
    ],
)
def test_wide_tables(save, header):
    result = row(analyze(save(f"{header}\n2026-01-03,100,5,101,7\n2026-01-04,100,5,101,7\n")))
    assert (result.control, result.control_conversions, result.variant, result.visitors) == ("control", 10, "B", 202)


def test_a_long_table_has_a_metric_in_each_row(save):
    text = "metric,variant,visitors,conversions,clicks\n" + "".join(
        f"{metric},{arm},1000,50,500\n" for metric in ("orders", "Carts") for arm in "AB"
    )
    results = analyze(save(text), conversions="conversions", per={"carts": "clicks"}).results
    assert results[["metric", "visitors"]].values.tolist() == [["orders", 1000], ["Carts", 500]]


def test_one_arm_for_each_file_or_sheet(save, tmp_path):
    with pd.ExcelWriter(book := tmp_path / "book [1].XLSX", engine="openpyxl") as writer:
        pd.DataFrame({"Notes": ["Exported on Monday"]}).to_excel(writer, sheet_name="Read me", index=False)
        for arm, conversions in (("Control", 5), ("New", 9)):
            pd.DataFrame({"visitors": [100], "conversions": conversions}).to_excel(
                writer, sheet_name=arm, startrow=3, startcol=2, index=False
            )
            save(f"visitors,conversions\n100,{conversions}", f"{arm}.csv")
    for source in (book, tmp_path / "*.csv"):
        assert (row(analyze(source)).variant, row(analyze(source)).conversions) == ("New", 9)


def test_where_sees_dates_and_numbers_however_they_are_written(save):
    path = save(
        "date;variant;country;visitors;conversions\n"
        + "".join(f"{n}.1.2026;{arm};{c} ;1.{n:03};5\n" for n in (9, 10, 11) for arm in "AB" for c in ("DE", "FR"))
    )
    assert row(analyze(path, where="country = 'DE' and date >= '2026-01-10' and visitors < 1011")).visitors == 1010
    with pytest.raises(Mistake, match="nation"):
        analyze(path, where="nation = 'DE'")


def test_a_query_reshapes_files(save):
    query = "select side as variant, yes + no as visitors, yes as conversions from data"
    assert row(analyze(save("side,yes,no\nA,5,95\nB,7,95\n"), query=query)).visitors == 102


def test_blank_conversions_of_users_are_zero_and_counted(save, capsys):
    assert row(analyze(save("variant,converted\nA,yes\nA,\nB,No\nB,TRUE\nB,\n"))).visitors == 3
    assert '2 blank cells of "converted" read as 0' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"variant": "user"}, "60,000 variants; the limit is 100"),
        ({"segment": "user"}, "limit is 500"),
        ({"date": "when"}, "limit is 20,000"),
    ],
)
def test_limits(options, words):
    users = np.arange(60_000)
    frame = pd.DataFrame(
        {"user": users, "arm": users % 2, "converted": 0, "when": np.datetime64("1950-01-01") + users % 21_000}
    )
    with pytest.raises(Mistake, match=words):
        analyze(frame, **options)


def test_a_workbook_that_unpacks_to_over_a_gigabyte_is_refused(tmp_path):
    with (
        zipfile.ZipFile(path := tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("sheet.xml", "w") as sheet,
    ):
        for _ in range(101):
            sheet.write(bytes(10**7))
    with pytest.raises(Mistake, match="over 1 GB"):
        analyze(path)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.json", "a.csv.gz", "a.csv"])
def test_a_damaged_file_is_named(save, name):
    with pytest.raises(Mistake, match=name):
        analyze(save(gzip.compress(bytes(range(256)) * 9)[:-20], name))


def test_a_file_too_large_to_rewrite_reads_the_same(save, monkeypatch):
    text = "Title\n\ndate;variant;converted\n" + "".join(
        f'{day(n % 9 + 1)};"{"AB"[n % 2]}";{int(n % 7 == 0)}\r\n' for n in range(30_000)
    )
    path = save("\ufeff" + text.replace("\r", "").replace("\n", "\r\n") + "Total;;4286\r\n", "in [brackets].csv")
    expected = analyze(path).results
    monkeypatch.setattr("liftwatch.warehouse.reading.opening.text.LARGE", 1000)
    pd.testing.assert_frame_equal(analyze(path).results, expected)
    assert expected.visitors.item() == 15_000


@pytest.mark.parametrize("total", ["All,{},300", "All devices,{},300", "Total,{},300", "DE Total,{},", ",{} Total,"])
def test_subtotals_are_not_added_to_their_parts(save, total):
    rows = "".join(f"phone,{arm},1,100,5\ntablet,{arm},2,200,5\n{total.format(arm)},300,10\n" for arm in "AB")
    assert row(analyze(save(f"device,variant,rank,visitors,conversions\n{rows}\nSource: GA4"))).visitors == 300


def test_all_on_its_own_is_a_label(save):
    rows = "".join(
        f"{name},{audience},{arm},100,5\n" for name, audience in (("x", "All"), ("y", "Phone")) for arm in "AB"
    )
    assert len(analyze(save(f"experiment,audience,{HEADER}{rows}")).results) == 2


def test_a_second_table_with_other_columns_is_not_added_to_the_first(save):
    with pytest.raises(Mistake, match=r"line 5.*another table"):
        analyze(save(arms("A", "B") + "\n" + arms("A", "B").replace("conversions", "refunds")))


def test_a_query_sees_numbers_as_the_file_writes_them_and_no_totals(save):
    path = save("variant;visitors;conversions\nA;12.400;610\nB;12.350;702\nTotal;24.750;1312")
    assert row(analyze(path, query="select * from data")).visitors == 12_350
    path = save("variant\trevenue\nA\t1.200\nA\t900\nB\t1.500\nB\t800\nB\t9.000")
    assert row(analyze(path, decimal=",", query="select * from data where revenue < 5000")).mean == 1150


@pytest.mark.parametrize(
    "written",
    [
        "Wed, 10 Jun 2026 03:30:00 GMT",
        "20260610T033000Z",
        "20260610T1230+0900",
        "2026-06-10 03:30:00.25 +0000 UTC",
        "Wed Jun 10 2026 12:30:00 GMT+0900 (Japan Standard Time)",
        "Jun 10, 2026, 3:30 AM UTC",
    ],
)
def test_a_zone_is_never_dropped(save, written):
    assert dates_of(analyze(save(dated(written)), timezone="America/Los_Angeles")) == ["2026-06-09"]


@pytest.mark.parametrize(
    ("name", "encoding"), [("Größe für Käufer", "cp1252"), ("Fenêtre élargie", "cp1252"), ("новая кнопка", "cp1251")]
)
def test_names_in_a_code_page(save, name, encoding):
    assert row(analyze(save(arms(*["A", name] * 8).encode(encoding)))).variant == name
