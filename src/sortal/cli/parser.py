"""The command's arguments. This module imports nothing slow."""

import json
import re
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from sortal import __version__

RECORDINGS = (
    "a table with a row for each time, a .npy or .npz file, or a folder of frames for each run"
)


def build_parser() -> ArgumentParser:
    """Each command's options are the arguments of the function of its name in its module."""
    parser = ArgumentParser(prog="sortal", description="Find the kinds hidden in unlabeled data.")
    parser.add_argument("--version", action="version", version=f"sortal {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, module: str = "commands") -> ArgumentParser:
        options = commands.add_parser(name, help=summary, description=summary)
        options.set_defaults(module=module)
        return options

    cluster = command("cluster", "Sort the items of a file or folder into clusters.")
    _add_input(cluster)
    _add_output(cluster, "DIR", "the folder for the report, the labels and the model")
    _add_roles(cluster)
    _add_truth(cluster)
    cluster.add_argument(
        "--previous",
        type=Path,
        metavar="MODEL",
        help="an earlier model: clusters that persist keep their ids",
    )
    _add_clustering(cluster)

    predict = command(
        "predict", "Give new items their clusters, labels, codes, latent vectors or states."
    )
    predict.add_argument("model_path", type=Path, metavar="MODEL", help="a saved model")
    _add_input(predict)
    _add_output(predict, "FILE", "the file to write: CSV, or Parquet if its name ends so")
    predict.add_argument(
        "--names",
        type=Path,
        metavar="FILE",
        help="names.csv from the report, or clusters.csv: adds each cluster's name",
    )
    _add_moved_encoder(predict)
    _add_ray(predict)

    demo = command("demo", "Cluster 1,797 handwritten digits that come with the install.")
    _add_output(demo, "DIR", "the folder for the results (default: %(default)s)", "sortal-demo")
    _add_clustering(demo)

    _define_index(command("index", "Build an index of items, or change one.", "indexing"))
    _define_search(command("search", "Find the most similar items in an index.", "searching"))
    summary = "List near-duplicates within an index, or between new items and an index."
    _define_duplicates(command("duplicates", summary, "searching"))
    _define_suggest(command("suggest", "Say which items are most worth labelling.", "suggesting"))
    _define_classify(command("classify", "Label all items from a few labels.", "classifying"))
    summary = "Make new images or rows like those of an input, or with a saved .sortal generator."
    _define_generate(command("generate", summary, "generating"))
    summary = "Forecast measurements or frames from their recordings."
    _define_forecast(command("forecast", summary, "forecasting"))
    summary = "Find the observations between a start and a goal, from recordings of a system."
    _define_plan(command("plan", summary, "planning"))
    _define_export(command("export", "Write a model as ONNX, to run without torch.", "exporting"))
    return parser


def _define_index(parser: ArgumentParser) -> None:
    _add_input(parser, nargs="?")
    _add_output(parser, "DIR", "the index's folder; an index that is there already is extended")
    _add_roles(parser)
    parser.add_argument(
        "--bits", dest="n_bits", type=_positive, metavar="N", help="a code's length (default: 64)"
    )
    parser.add_argument(
        "--codes-only",
        action="store_true",
        help="keep only ids and codes: far smaller, but search is rough and duplicates is refused",
    )
    parser.add_argument(
        "--prefix", default="", metavar="TEXT", help="put before each id, to keep two inputs apart"
    )
    parser.add_argument(
        "--replace", action="store_true", help="replace items whose ids the index already has"
    )
    parser.add_argument(
        "--remove",
        action="extend",
        nargs="+",
        default=[],
        metavar="ID",
        help="take these items out of the index, in place of adding an input",
    )
    _add_ray(parser)
    _add_fitting(parser)


def _define_search(parser: ArgumentParser) -> None:
    _add_query(parser, "results.csv and a gallery")
    for option, kind, text in [("--query", "TEXT", "a text"), ("--like", "ID", "an indexed item")]:
        text = f"search with {text}, in place of INPUT; may be repeated"
        parser.add_argument(option, action="append", default=[], metavar=kind, help=text)
    parser.add_argument("-k", type=_positive, default=10, help="results for each (default: 10)")


def _define_duplicates(parser: ArgumentParser) -> None:
    _add_query(parser, "duplicates.csv and a gallery")
    parser.add_argument(
        "--tolerance",
        type=float,
        default=1.0,
        metavar="FACTOR",
        help="scales how different duplicates may be; 0 is exact copies (default: 1)",
    )


def _define_suggest(parser: ArgumentParser) -> None:
    _add_input(parser)
    _add_output(parser, "DIR", "the folder for a sheet to fill in, and a page of its items")
    parser.add_argument(
        "-n",
        "--budget",
        type=float,
        metavar="N",
        help="how many items, or with --cost the most that they may cost in all (default: 30)",
    )
    parser.add_argument(
        "--cost", metavar="COLUMN", help="each item's cost; 'length' counts a text's characters"
    )
    _add_labels(parser)
    _add_roles(parser)
    _add_fitting(parser)


def _define_classify(parser: ArgumentParser) -> None:
    _add_input(parser)
    _add_output(parser, "DIR", "the folder for the labels, a page to check them, and the model")
    _add_labels(parser)
    parser.add_argument(
        "--method",
        choices=["spread", "gan", "numbers"],
        default="spread",
        help="spread (the default) or gan for classes; numbers gives values with error bars",
    )
    _add_truth(parser)
    _add_roles(parser)
    _add_fitting(parser)


def _add_labels(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        dest="label_files",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a sheet from sortal suggest, filled in, or any with id and label; may be repeated",
    )
    parser.add_argument(
        "--label-column", metavar="COLUMN", help="a column of the input in which some have a label"
    )


def _define_generate(parser: ArgumentParser) -> None:
    _add_input(parser)
    _add_output(parser, "DIR", "the folder for the samples, their pictures and the generator")
    parser.add_argument("-n", type=_positive, help="how many (default: 100 images or 1,000 rows)")
    parser.add_argument("--cluster", type=_whole, metavar="ID", help="make only this kind")
    parser.add_argument(
        "--method",
        choices=["elastic", "infogan", "gan", "vae"],
        help="elastic (the default) finds kinds of any size, and infogan equal ones",
    )
    _add_settings(parser, "n_steps=1000 or image_size=128")
    parser.add_argument(
        "--real", type=Path, metavar="INPUT", help="with a saved generator: items to compare with"
    )
    _add_truth(parser)
    _add_roles(parser)
    _add_clustering(parser, seed=None)


def _define_forecast(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="INPUT", help=RECORDINGS)
    _add_output(parser, "DIR", "the folder for the forecasts, their picture and the model")
    parser.add_argument(
        "--horizon",
        type=_positive,
        metavar="N",
        help="steps ahead (default: a quarter of a run, up to 40)",
    )
    parser.add_argument(
        "-n",
        dest="n_samples",
        type=_positive,
        metavar="N",
        help="samples of each step (default: 1,000, or 3 frames)",
    )
    parser.add_argument(
        "--quantiles",
        type=_share,
        nargs="+",
        metavar="Q",
        help="(default: 0.05 0.25 0.5 0.75 0.95)",
    )
    parser.add_argument(
        "--model",
        dest="model_path",
        type=Path,
        metavar="MODEL",
        help="a saved model, in place of a fit",
    )
    _add_recordings(parser, "to forecast", "season=7 or max_gap=300")


def _define_plan(parser: ArgumentParser) -> None:
    text = f"{RECORDINGS}; or a saved .sortal planner"
    parser.add_argument("path", type=Path, metavar="INPUT", help=text)
    _add_output(parser, "DIR", "the folder for the plan, its picture and the model")
    text = "values such as 0.5,-1 or x=0.5,y=-1, an image, or a file or folder with a short history"
    parser.add_argument("--start", metavar="WHERE", help=text)
    parser.add_argument("--goal", metavar="WHERE", help="likewise; without both, it only fits")
    parser.add_argument(
        "--method",
        choices=["planner", "infogan"],
        help="planner (the default) uses real observations, and infogan generates them",
    )
    _add_recordings(parser, "of the observations", "beliefs=true or states=binary")
    # Otherwise argparse takes -0.5,1 for an option, as it is not one plain number.
    parser._negative_number_matcher = re.compile(r"-\.?\d")


def _define_export(parser: ArgumentParser) -> None:
    text = "a model from cluster or classify, or an index for its codes"
    parser.add_argument("model_path", type=Path, metavar="MODEL", help=text)
    _add_output(parser, "FILE", "the .onnx file to write")
    parser.add_argument(
        "--dtype",
        choices=["float32", "float64", "uint8"],
        help="the type of its input (default: float32, unless a column needs more digits)",
    )


def _add_recordings(parser: ArgumentParser, values: str, settings: str) -> None:
    parser.add_argument("--time", dest="time_column", metavar="COLUMN", help="the column of times")
    _add_columns(parser, "--series", "a column that names the series")
    _add_columns(parser, "--value", f"a column {values} (default: all numbers)")
    _add_overruling(parser, "series, time, date-dmy, date-mdy, value, end or ignore")
    _add_settings(parser, settings)
    _add_format(parser)
    _add_fitting(parser)


def _add_settings(parser: ArgumentParser, examples: str) -> None:
    parser.add_argument(
        "--set",
        dest="settings",
        action="append",
        default=[],
        type=_setting,
        metavar="NAME=VALUE",
        help=f"an argument of the method, such as {examples}; may be repeated",
    )


def _add_columns(parser: ArgumentParser, option: str, text: str) -> None:
    text += "; may be repeated"
    parser.add_argument(option, action="append", default=[], metavar="COLUMN", help=text)


def _add_truth(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--truth", metavar="COLUMN", help="known classes, used only to score the result"
    )


def _add_input(parser: ArgumentParser, nargs: str | None = None) -> None:
    parser.add_argument(
        "path",
        type=Path,
        nargs=nargs,
        metavar="INPUT",
        help="a table (CSV, TSV, xlsx, Parquet, JSON Lines), a .txt file of lines, a .npy or .npz "
        "file, a folder of Parquet files, or a folder or .zip of photos or texts",
    )
    parser.add_argument(
        "--id",
        dest="id_column",
        metavar="COLUMN",
        help="the column that names each item (default: an evident one, else row numbers)",
    )
    _add_columns(parser, "--text", "a column of free text")
    _add_format(parser)


def _add_format(parser: ArgumentParser) -> None:
    parser.add_argument("--sheet", metavar="NAME", help="a workbook's sheet (default: the largest)")
    parser.add_argument(
        "--encoding", metavar="NAME", help="a text file's encoding, such as cp1251 (default: found)"
    )


def _add_overruling(parser: ArgumentParser, roles: str) -> None:
    _add_columns(parser, "--ignore", "a column to leave out")
    parser.add_argument(
        "--role",
        action="append",
        default=[],
        type=_role,
        metavar="COLUMN=ROLE",
        help=f"overrule a guess: {roles}; may be repeated",
    )


def _add_roles(parser: ArgumentParser) -> None:
    roles = "number, category, date, date-dmy, date-mdy, text, vector, caption, id or ignore"
    _add_overruling(parser, roles)
    parser.add_argument(
        "--encoder",
        metavar="NAME",
        help="for texts or photos: a name on the Hugging Face hub, or a folder; tfidf and pixels "
        "need no download",
    )


def _add_query(parser: ArgumentParser, files: str) -> None:
    parser.add_argument("index_path", type=Path, metavar="INDEX", help="an index's folder")
    _add_input(parser, nargs="?")
    _add_moved_encoder(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help=f"a folder for {files}")


def _add_moved_encoder(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--encoder", metavar="FOLDER", help="a copy of the pretrained encoder that the model uses"
    )


def _add_ray(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--ray",
        nargs="?",
        const="local",
        metavar="ADDRESS",
        help="share the work out on Ray: a local instance, or the cluster at this address",
    )


def _add_output(parser: ArgumentParser, kind: str, text: str, default: str | None = None) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar=kind, help=text, default=default, required=not default
    )


def _add_clustering(parser: ArgumentParser, seed: int | None = 0) -> None:
    parser.add_argument(
        "-k",
        dest="n_clusters",
        type=_positive,
        metavar="K",
        help="the number of clusters (default: found from the data)",
    )
    _add_fitting(parser, seed)


def _add_fitting(parser: ArgumentParser, seed: int | None = 0) -> None:
    usual = "0 for a fit; a saved generator makes fresh items" if seed is None else seed
    parser.add_argument(
        "--seed", type=int, default=seed, help=f"the random seed (default: {usual})"
    )
    parser.add_argument("--device", default="auto", help="auto (the default), cpu or cuda")


def _role(text: str) -> tuple[str, str]:
    column, equals, role = text.rpartition("=")
    if not equals:
        raise ArgumentTypeError(f"expected COLUMN=ROLE, such as zip=category, not {text!r}")
    return column, role


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected NAME=VALUE, such as n_steps=1000, not {text!r}")
    try:
        return name, json.loads(value.lower().replace("none", "null"))
    except ValueError:
        return name, value


def _share(text: str) -> float:
    if not re.fullmatch(r"0?\.\d*[1-9]\d*", text):
        raise ArgumentTypeError(f"expected a number between 0 and 1, such as 0.05, not {text!r}")
    return float(text)


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number of 1 or more, not {text!r}")
    return int(text)
