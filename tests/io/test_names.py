from pathlib import Path

import pytest

from sortal import InputError
from sortal.io.names import Names, read_names


@pytest.mark.parametrize("size", ["12040", "12.040", "12,040", "12 040", "12040.00", "１２０４０"])
def test_names_are_read_as_a_spreadsheet_saved_them(size):
    Path("names.csv").write_text(
        f"Level;CLUSTER;Size;Name\n2;0.0;{size}; a \n2;10;200;b\n", "utf-8"
    )
    assert read_names(Path("names.csv")) == Names({0: "a", 10: "b"}, 2, {0: 12040, 10: 200})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cluster,title\n0,a", "no column 'name'"),
        ("cluster,name\n0,a\n1.5,b", "data row 2 is not a whole number"),
        ("cluster,name\n0,a\n0,b", "each cluster once"),
    ],
)
def test_a_file_that_names_no_clusters_is_refused(text, cause):
    Path("names.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_names(Path("names.csv"))
