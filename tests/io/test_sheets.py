"""Merged cells and durations in workbooks."""

import zipfile

import pytest
import xlsxwriter

from sortal import Clusterer, read_table
from sortal.exceptions import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore:Skipped the")


def read(rows, *merges, corner=0):
    """Save a sheet with these ranges merged, and read it."""
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        for merge in merges:
            sheet.merge_range(*(corner + place for place in merge), "")
        for line, row in enumerate(rows):
            sheet.write_row(corner + line, corner, row)
    table = read_table("in.xlsx")
    return [tuple(table.columns), *table.rows()]


@pytest.mark.parametrize("corner", [0, 2])
def test_merged_cells_are_filled_but_not_a_title_or_a_note(corner):
    rows = [["Trees"], ["kind", "a", "b"], ["oak", 1, 2], ["", 3, ""], ["elm", 5, 6], ["", 7, 8]]
    merges = [(0, 0, 0, 2), (2, 0, 3, 0), (3, 1, 3, 2), (4, 0, 5, 0), (7, 0, 8, 4), (9, 9, 9, 10)]
    assert read([*rows, [], ["Source: a survey"]], *merges, corner=corner) == [
        ("kind", "a", "b"),
        ("oak", "1", "2"),
        ("oak", "3", "3"),
        ("elm", "5", "6"),
        ("elm", "7", "8"),
    ]


@pytest.mark.parametrize(
    ("top", "merges", "names"),
    [
        ([["kind", "size"]], [(0, 1, 0, 2)], ("kind", "size", "size (2)")),
        ([["kind", "size"], ["", "w", "h"]], [(0, 0, 1, 0), (0, 1, 0, 2)], ("kind", "w", "h")),
        ([["Trees", "", "May"], ["kind", "w", "h"]], [(0, 0, 0, 1)], ("kind", "w", "h")),
        ([["Trees"], [], ["kind", "w", "h"]], [(0, 0, 1, 2)], ("kind", "w", "h")),
    ],
)
def test_merged_headings(top, merges, names):
    table = read([*top, ["oak", 1, 2], ["elm", 3, 4]], *merges)
    assert table == [names, ("oak", "1", "2"), ("elm", "3", "4")]


@pytest.mark.parametrize("short_form", ["[h]:mm:ss", "h:mm:ss"])
def test_durations_are_seconds(short_form):
    hours = [-1.5, *range(0, 60, 5)]
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["took", "opens"])
        for line, value in enumerate(hours, 1):
            form = short_form if 0 < value < 24 else "[h]:mm:ss"
            sheet.write(line, 0, value / 24, book.add_format({"num_format": form}))
            sheet.write(line, 1, line / 24, book.add_format({"num_format": "h:mm"}))
    assert read_table("in.xlsx")["took"].to_list() == [f"{3600 * value:.0f}" for value in hours]
    roles = Clusterer().read("in.xlsx", fitting=True).reader.roles
    assert roles == {"took": "number", "opens": "date"}


def test_an_ods_file():
    def row(*cells, repeats=1):
        each = "".join(
            f"<table:table-cell {cell}/>" if cell else "<table:covered-table-cell/>"
            for cell in cells
        )
        return f'<table:table-row table:number-rows-repeated="{repeats}">{each}</table:table-row>'

    word = 'office:value-type="string" office:string-value="{}"'.format
    time = 'office:value-type="time" office:time-value="{}"'.format
    margin = 'table:number-columns-repeated="2"'
    rows = [
        row(margin, repeats=2),
        row(margin, word("kind"), word("took")),
        row(margin, word("oak") + ' table:number-rows-spanned="2"', time("PT25H30M00S")),
        row(margin, None, time("PT01H00M30S")),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table")
    )
    with zipfile.ZipFile("in.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="One">{"".join(rows)}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert read_table("in.ods").rows() == [("oak", "91800"), ("oak", "3630")]


def test_the_choice_of_a_sheet_is_explained_in_the_callers_terms():
    with xlsxwriter.Workbook("in.xlsx") as book:
        book.add_worksheet("Small").write_column(0, 0, ["a", 1])
        book.add_worksheet("Large").write_column(0, 0, ["b", 1, 2])
        book.add_worksheet("Empty")
    with pytest.warns(DataWarning, match="To read 'Small' instead, give sheet="):
        assert read_table("in.xlsx").columns == ["b"]
    for name, message in [("Empty", "no rows of data"), ("Other", "no sheet 'Other'")]:
        with pytest.raises(InputError, match=message):
            read_table("in.xlsx", sheet=name)
