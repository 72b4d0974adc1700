"""Parsing, help, and printing to awkward streams."""

import io
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import sortal
from sortal.cli import main
from sortal.cli.options import Reading, Roles
from sortal.cli.parser import COMMANDS, build_parser
from tests.helpers import results


def parsed(line):
    return build_parser().parse_args(line)[1].arguments


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "sortal", "cluster", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage: sortal cluster" in result.stdout
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "sortal.cli.parser" in modules
    assert not modules & {"torch", "numpy", "polars"}


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("--version", f"sortal {sortal.__version__}"),
        *((f"{command.__name__} -h", "--output") for command in COMMANDS),
    ],
)
def test_help_and_version_end_with_status_0(line, text, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(line.split())
    assert text in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("forecast a --quantiles .1 0.9 -o b -n 3", {"quantiles": (0.1, 0.9), "n_samples": 3}),
        ("index -o b --remove 007 -5 --remove [1]", {"remove": ("007", "-5", "[1]")}),
        (
            "cluster --ignore x --ignore y a -o b",
            {"input": Path("a"), "fitting": Roles(ignore=("x", "y"))},
        ),
        (
            "cluster a -o b -k2 -k 3 --id none",
            {"n_clusters": 3, "reading": Reading(id_column="none")},
        ),
        ("predict m --ray -o b a", {"ray": True, "paths": (Path("m"), Path("a"))}),
        ("predict m a -o b --ray head:6379", {"ray": "head:6379"}),
        ("plan a -o b --start -0.8,0.5,0 --goal -.1", {"start": "-0.8,0.5,0", "goal": "-.1"}),
        ("search i --query '-5 degrees' --query null", {"query": ("-5 degrees", "null")}),
    ],
)
def test_values_are_taken_as_typed(line, expected):
    assert parsed(line).items() >= expected.items()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cluster a", "--output"),
        ("cluster a -o b -k 2.5", "whole number"),
        ("cluster a -o b -k 0", "1 or more"),
        ("cluster a -o b --role [red]zip", "COLUMN=ROLE"),
        ("cluster a -o b --[bold]", "--[bold]"),
        ("forecast a -o b --quantiles 0.5 1", "< 1"),
        ("classify a -o b --method tree", "tree"),
        ("predict -o b", "Give a model"),
        ("predict m a c -o b", "c is one too many"),
        ("sort a", "sort"),
    ],
)
def test_a_malformed_line_is_one_line_with_status_2(line, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message


@pytest.fixture
def japanese(blobs):
    names = ["身長", "[bold]体重[/bold]", "x" * 150]
    pl.DataFrame(blobs[0][:30, :3], names, orient="row").write_csv("in.csv")
    return names


def test_text_is_printed_verbatim_but_for_what_the_stream_cannot_encode(japanese, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(said := io.BytesIO(), "cp1252"))
    assert main(["cluster", "in.csv", "-o", "結果"]) == 0
    assert len(results("結果/labels.csv")) == 30
    assert ", ".join(japanese).encode("cp1252", "backslashreplace") in said.getvalue()


def test_a_closed_pipe_costs_no_result(japanese, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe, monkeypatch.context() as patch:  # closing it flushes
        patch.setattr(sys, "stdout", pipe)
        patch.setattr(sys, "stderr", None)
        assert main(["cluster", "in.csv", "-o", "out"]) == 0
    assert len(results()) == 30
