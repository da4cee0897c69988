"""Tables that aren't laid out as one header over plain rows."""

import json

import openpyxl
import pandas as pd
import pytest

from liftwatch import Mistake, analyze
from tests.helpers import daily_frame, row

COUNTS = daily_frame([[(5, 100), (7, 101)], [(6, 110), (9, 111)]]).assign(date=lambda frame: pd.to_datetime(frame.date))
WIDE = COUNTS.pivot(index="date", columns="variant", values=["visitors", "conversions"])


def same_as_clean(data, **options):
    result = row(analyze(data, **options))
    assert str(result.date.date()) == "2026-03-03"
    assert (result.control_conversions, result.control_visitors, result.conversions, result.visitors) == (
        11,
        210,
        16,
        212,
    )


def test_tables_under_different_titles_are_never_added_unasked(save):
    later = COUNTS.assign(date=COUNTS.date + pd.Timedelta(days=30), visitors=500)
    path = save(f"Report\n# Checkout test\n{COUNTS.to_csv(index=False)}\n# Pricing test\n{later.to_csv(index=False)}")
    with pytest.raises(Mistake, match=r'"Checkout test", "Pricing test".*"table_title".*--experiment.*--add-files'):
        analyze(path)
    with pytest.raises(Mistake, match="table_title"):
        analyze(path, query="select * from data")
    results = analyze(path, experiment="table_title").results
    assert results[["experiment", "visitors"]].values.tolist() == [["Checkout test", 212], ["Pricing test", 1000]]
    assert row(analyze(path, add_files=True)).visitors == 1212
    same_as_clean(path, where="table_title = 'Checkout test'")


def test_a_table_for_each_arm(save):
    tables = (
        f"Arm:,{arm}\n{rows.drop(columns='variant').to_csv(index=False)}" for arm, rows in COUNTS.groupby("variant")
    )
    same_as_clean(save("".join(tables)), variant="table_title", control="Arm: A")


@pytest.mark.parametrize("days", [(COUNTS[:2], COUNTS[2:]), (WIDE[:1], WIDE[1:])], ids=["long", "wide"])
def test_joined_exports_are_one_table_unless_they_overlap(save, days):
    first, second = ("\ufeff" + day.to_csv(index=day.columns.nlevels > 1) for day in days)
    same_as_clean(save(first + second))
    with pytest.raises(Mistake, match="--add-files"):
        analyze(save(first + second + second))


def test_joined_exports_of_different_countries_add_up(save):
    text = "".join(COUNTS.assign(country=country).to_csv(index=False) for country in ("DE", "FR"))
    assert row(analyze(save(text))).visitors == 424


@pytest.mark.parametrize(
    "text",
    [
        "Date,Visitors,,Conversions,\n,A,B,A,B\n2026-03-02,100,101,5,7\n2026-03-03,110,111,6,9",
        ",Sum of visitors,,Sum of signups,\nDay,A,B,A,B\n2026-03-02,100,101,5,7\n2026-03-03,110,111,6,9",
        "Date,Visitors,,Conversions,\n,0,1,0,1\n2026-03-02,100,101,5,7\n2026-03-03,110,111,6,9\n,210,212,11,16",
        WIDE.to_csv(),
        WIDE.swaplevel(axis=1).to_csv(),
        WIDE.swaplevel(axis=1).sort_index(axis=1).to_csv(),
    ],
)
def test_headers_in_two_rows(save, text):
    same_as_clean(save(text))


def test_a_row_with_no_label_is_a_total_only_if_it_adds_up(save):
    text = "variant,visitors,conversions\nA,1000,100\nB,1000,120\n,{},220"
    assert row(analyze(save(text.format('"2,000"')))).visitors == 1000
    with pytest.raises(Mistake, match='line 4: a blank in column "variant"'):
        analyze(save(text.format(1900)))


@pytest.mark.parametrize("frame", [COUNTS.set_index(["date", "variant"]), WIDE], ids=["down", "across"])
def test_merged_cells(tmp_path, frame):
    frame.to_excel(path := tmp_path / "merged.xlsx", merge_cells=True)
    assert openpyxl.load_workbook(path).active.merged_cells
    same_as_clean(path)


def test_labels_written_once_are_filled_down_when_asked(save, tmp_path):
    COUNTS.set_index(["date", "variant"]).to_excel(book := tmp_path / "merged.ods", engine="odf")
    pivot = "date,variant,visitors,conversions\n2026-03-02,A,100,5\n,B,101,7\n2026-03-02 Total,,201,12\n\n"
    for path in (book, save(pivot + "2026-03-03,A,110,6\n,B,111,9\n,,422,27")):
        with pytest.raises(Mistake, match="--fill-down"):
            analyze(path)
        same_as_clean(path, fill_down="date")


@pytest.mark.parametrize(("cell", "words"), [("#DIV/0!", 'row 3: "#DIV/0!"'), ("2.000", "--decimal")])
def test_a_workbooks_cell_that_is_no_number(tmp_path, cell, words):
    pd.DataFrame({"variant": ["A", "B"], "visitors": [900, cell], "conversions": 1}).to_excel(tmp_path / "a.xlsx")
    with pytest.raises(Mistake, match=words):
        analyze(tmp_path / "a.xlsx")


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_pandas_writes_it(save, orient, encoding):
    same_as_clean(save(COUNTS.to_json(orient=orient, date_format="iso", indent=1).encode(encoding), "a.json"))


def test_json_as_other_programs_write_it(save):
    plain = COUNTS.assign(date=COUNTS.date.astype("datetime64[ms]").astype(int))
    records = plain.to_dict("records")
    for document in (
        {"ok": True, "errors": [], "result": {"rows": records}},
        plain.to_dict("list"),
        [list(plain), *plain.values.tolist()],
    ):
        same_as_clean(save(json.dumps(document), "a.json"), timezone="America/Los_Angeles")
    path = save(json.dumps({"daily": records, "weekly": records[:1]}), "a.json")
    with pytest.raises(Mistake, match=r'"daily", "weekly".*--sheet'):
        analyze(path)
    same_as_clean(path, sheet="daily")
    lines = (json.dumps({"test": {"arm": record.pop("variant")}} | record) for record in records)
    same_as_clean(save("\n".join(lines), "a.jsonl"), variant="test.arm")


@pytest.mark.parametrize(
    "frame",
    [
        COUNTS.assign(date=COUNTS.date.dt.to_period("D")),
        COUNTS.set_index("date").rename_axis(None),
        WIDE,
        WIDE.swaplevel(axis=1).to_period("D"),
    ],
)
def test_frames_as_pandas_shapes_them(frame):
    same_as_clean(frame)


@pytest.mark.parametrize(
    "text",
    [
        " day | arm | n | orders\n-----+-----+---+-------\n{}(4 rows)\n",
        "Datum|Variante|Besucher|Conversions\n----|---|---|---\n{}\n(4 rows affected)\n",
    ],
)
def test_what_a_database_shell_prints(save, text):
    same_as_clean(
        save(
            text.format(
                COUNTS[["date", "variant", "visitors", "conversions"]].to_csv(sep="|", header=False, index=False)
            )
        )
    )


def test_arms_across_or_in_the_index(save):
    totals = COUNTS.groupby("variant")[["visitors", "conversions"]].sum().rename_axis(None)
    for path in (
        save("Results\n" + totals.T.to_csv()),
        save(totals.to_csv(), "b.csv"),
        save(totals.to_json(), "a.json"),
    ):
        assert (row(analyze(path)).control_visitors, row(analyze(path)).conversions) == (210, 16)
