"""Text in the encodings that people's programs write."""

from pathlib import Path

import polars as pl
import pytest

from sortal import read_table
from sortal.exceptions import DataWarning, InputError
from sortal.io.text import read_text
from tests.helpers import refusal

PLAIN = "".join(f"{row},some words\n" for row in range(500))
WESTERN = ["£12.34", "20°C", "20 m²", "µg", "±5;½", "©®", "20ºC", "it’s", "the 1990’s", "él", "£££"]
WESTERN += ["Größen", "“Íñigo”", "€5", "1\xa0234", "°C m³ ±", "¥500", "10–20"]
JAPANESE = ["東京", "男", "100円", "はい", "Aランク", "ﾔﾏﾀﾞ ﾀﾛｳ", "20℃", "髙橋"]


@pytest.mark.parametrize(
    ("cell", "encoding"),
    [*((cell, "cp1252") for cell in WESTERN), *((cell, "cp932") for cell in JAPANESE)],
)
def test_one_cell_shows_the_encoding(cell, encoding):
    for text in (f"a,b\n1,{cell}\n", "a,b\n" + f"1,{cell}\n" * 50, f"{PLAIN}1,{cell}\n"):
        Path("in.csv").write_bytes(text.encode(encoding))
        with pytest.warns(DataWarning, match=f"as {encoding}"):
            assert read_text(Path("in.csv")) == text


def test_shift_jis():
    Path("in.csv").write_bytes("名前,値\n東京,1\n大阪,2\n".encode("cp932"))
    with pytest.warns(UserWarning, match="as cp932"):
        assert read_table("in.csv").to_dicts()[0] == {"名前": "東京", "値": "1"}


def test_another_encoding_is_named(capsys):
    Path("in.csv").write_bytes("имя;город\nИван;Москва\nПётр;Казань\n".encode("cp1251"))
    assert "--encoding" in refusal("cluster in.csv -o out", capsys)
    with pytest.raises(InputError, match="with encoding="):
        read_table("in.csv")
    with pytest.raises(InputError, match="cannot be read as utf-8"):
        read_table("in.csv", encoding="utf-8")
    assert read_table("in.csv", encoding="cp1251").columns == ["имя", "город"]


def test_a_few_accents_in_utf8_are_not_taken_for_shift_jis():
    labels = ["Noë Müller-Sîçöbü"] * 2 + ["Gentoo"] * 5 + ["Chinstrap"]
    pl.DataFrame({"id": range(100, 108), "label": labels}).write_csv("few.csv")
    assert read_table("few.csv")["label"].to_list() == labels
