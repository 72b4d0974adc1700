"""Zip archives as other programs write them."""

import io
import struct
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from sortal import Clusterer
from sortal.io.dataset import read_dataset


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("café/été.txt", "utf-8"),
        ("写真/猫 😀.txt", "utf-8"),
        ("Москва.txt", "utf-8"),
        ("資料/表.txt", "cp932"),
        ("Müller/größe.txt", "cp437"),
        ("folder\\a.txt", "ascii"),
    ],
)
def test_names_with_no_flag(name, encoding):
    written = name.encode(encoding)
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr("Q" * len(written), "unflagged")
        archive.writestr("naïve.txt", "flagged")
    Path("in.zip").write_bytes(Path("in.zip").read_bytes().replace(b"Q" * len(written), written))
    dataset = read_dataset("in.zip")
    texts = dict(zip(dataset.column("id"), dataset.items["text"], strict=True))
    assert texts == {name.replace("\\", "/"): "unflagged", "naïve.txt": "flagged"}


@pytest.mark.filterwarnings("ignore:Skipped 1 file")
@pytest.mark.parametrize(("suffix", "encoder"), [("txt", "tfidf"), ("png", "pixels")])
@pytest.mark.parametrize(
    ("method", "reason"),
    [(9, "cannot unpack"), (98, "cannot unpack"), (zipfile.ZIP_DEFLATED, "damaged")],
    ids=["Deflate64", "PPMd", "damaged"],
)
def test_a_member_that_cannot_be_unpacked_is_skipped_by_name(suffix, encoder, method, reason):
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    with zipfile.ZipFile("in.zip", "w") as archive:
        for name in "abc":
            archive.writestr(
                f"{name}.{suffix}", picture.getvalue() if suffix == "png" else f"{name}, some words"
            )
    content = bytearray(Path("in.zip").read_bytes())
    struct.pack_into("<H", content, content.index(b"PK\1\2") + 10, method)
    Path("in.zip").write_bytes(content)
    prepared = Clusterer(encoder=encoder).read("in.zip", fitting=True)
    assert len(prepared.items) == 2
    assert reason in prepared.skipped_files[f"a.{suffix}"]
