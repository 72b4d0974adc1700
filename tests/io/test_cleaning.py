"""Headings, titles, units, totals and notes. A row that may be data is kept."""

from pathlib import Path

import pytest

from sortal import read_table
from sortal.exceptions import DataWarning, InputError

SMALL = "name,a,b\nw,1,2\nx,1,1\ny,1,1\n"
LONG = "a,b\n" + "".join(f"{n},{2 * n}\n" for n in range(1, 11))


def read(text):
    Path("in.csv").write_text(text, "utf-8")
    return read_table("in.csv")


@pytest.mark.parametrize(
    "text",
    [
        "1,2.5\n3,4\n",
        "0,1\n1,2.5\n3,4\n",
        ",0,1\n0,1,2.5\n1,3,4\n",
        "a,b,,\n1,2.5,,\n3,4,,\n",
        "a,b\n1,2.5\na,b\n3,4\n",
        '\ufeff"a", b\r\n 1, "2.5"\r\n\r\n3,4\r\n,\r\n',
    ],
)
def test_headings_as_tools_write_them(text):
    Path("in.csv").write_text(text, "utf-8", newline="")
    assert read_table("in.csv")[:, -2:].rows() == [("1", "2.5"), ("3", "4")]


@pytest.mark.parametrize(
    ("text", "columns", "n_rows"),
    [
        ("5.1,3.5,oak\n4.9,3.0,oak\n6.2,2.9,elm\n", ["0", "1", "2"], 3),
        ("a1,0.5,0.2,0.9\na2,0.1,0.3,0.4\n", ["0", "1", "2", "3"], 2),
        ("town,2019,2020\nUlm,1500,2500\nJena,3,4\n", ["town", "2019", "2020"], 2),
        ("1.0e+00 2.5e-01\n3 4\n5 6\n", ["0", "1"], 3),
        ("text\nHello, it broke\nHi, thanks\nWell, yes\n", ["text"], 3),
    ],
)
def test_data_is_not_taken_for_a_heading(text, columns, n_rows):
    Path("in.csv").write_text(text)
    table = read_table("in.csv")
    assert (table.columns, len(table)) == (columns, n_rows)


@pytest.mark.parametrize("units", ["unit,(kg),cm", ",$,-", ",years,m/s", ",[a.u.],°C", ",-,-"])
def test_a_row_of_units_is_no_item(units):
    Path("in.csv").write_text(f"name,mass,height\n{units}\na,1,2\nb,3,5\nc,4,4\n")
    with pytest.warns(DataWarning, match="row of units"):
        assert read_table("in.csv")["name"].to_list() == ["a", "b", "c"]


@pytest.mark.parametrize(
    "first",
    [
        "North,unknown,unknown",
        ",pending,refused",
        "North,(none),(none)",
        "Sam,m,s",
        "A,m,s",
        "-,-,-",
        ",n/a,n/a",
        ",(blank),(blank)",
    ],
)
def test_a_first_row_of_words_is_kept(first):
    assert read(f"name,a,b\n{first}\nx,1,2\ny,3,5\nz,4,4\n").row(0) == tuple(first.split(","))


@pytest.mark.parametrize(
    ("above", "last"),
    [
        (SMALL, "Total,3,4"),
        (SMALL, "Sales total:,3,"),
        (SMALL, "Insgesamt,3.01,1.3"),
        (SMALL, ",3,4"),
        (LONG, "55,110"),
    ],
)
def test_totals_are_skipped(above, last):
    with pytest.warns(DataWarning, match="row of totals"):
        assert read(above + last).equals(read(above))


@pytest.mark.parametrize(
    ("above", "last"),
    [
        (SMALL, "z,3,4"),
        (SMALL, "Total,2,1"),
        (SMALL, ",3,1"),
        ("a,b\n1,2\n1,1\n1,1\n", "3,4"),
        ("a,b\n1,5\n2,6\n3,7\n", "6,8"),
        (LONG, "55,8"),
        (SMALL, "\nMary Ann,,"),
        ("text,label\nIt broke,bad\nFine,good\n", "\nNot labelled yet,"),
        ("text,label\nRe: it broke,bad\nFine,good\n", "\nRe: thanks,"),
    ],
)
def test_a_last_row_that_may_be_data_is_kept(above, last):
    assert read(above + last).rows() == [*read(above).rows(), tuple(last.strip().split(","))]


@pytest.mark.parametrize("note", ["Source: a survey", "* estimated", "All values are in euros"])
def test_notes_are_skipped(note):
    with pytest.warns(DataWarning, match="Skipped the note"):
        assert read(f"{SMALL}\n{note}\nand more").equals(read(SMALL))


def test_a_first_row_with_gaps_is_not_dropped_as_a_title():
    with pytest.raises(InputError, match="Give each column a name"):
        read("North,,\nSouth,10,20\nEast,12,25\nWest,9,14\n")
    with pytest.warns(DataWarning, match="Skipped the title"):
        assert read("Sales,,\ntown,2019,2020\nUlm,1,2\n").columns == ["town", "2019", "2020"]


def test_columns_of_one_name_are_all_read():
    assert read("a,a,a (2),a\n1,2,3,4\n").to_dicts() == [
        {"a": "1", "a (3)": "2", "a (2)": "3", "a (4)": "4"}
    ]
