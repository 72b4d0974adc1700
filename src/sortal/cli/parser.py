"""The command's arguments. This module imports nothing slow."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from sortal import __version__


def build_parser() -> ArgumentParser:
    """Each command's options are the arguments of the function of its name in `commands`."""
    parser = ArgumentParser(prog="sortal", description="Find the kinds hidden in unlabeled data.")
    parser.add_argument("--version", action="version", version=f"sortal {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    cluster = command("cluster", "Sort the items of a file or folder into clusters.")
    _add_input(cluster)
    _add_output(cluster, "DIR", "the folder for the report, the labels and the model")
    cluster.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column to leave out; may be repeated",
    )
    cluster.add_argument(
        "--role",
        action="append",
        default=[],
        type=_role,
        metavar="COLUMN=ROLE",
        help="overrule a guess: number, category, date, date-dmy, date-mdy, text, vector, caption, "
        "id or ignore; may be repeated",
    )
    cluster.add_argument(
        "--encoder",
        metavar="NAME",
        help="for texts or photos: a name on the Hugging Face hub, or a folder; tfidf and pixels "
        "need no download",
    )
    cluster.add_argument(
        "--truth", metavar="COLUMN", help="known classes, used only to score the result"
    )
    cluster.add_argument(
        "--previous",
        type=Path,
        metavar="MODEL",
        help="an earlier model: clusters that persist keep their ids",
    )
    _add_fitting(cluster)

    predict = command("predict", "Assign new items to the clusters of a saved model.")
    predict.add_argument("model_path", type=Path, metavar="MODEL", help="a saved model")
    _add_input(predict)
    _add_output(predict, "FILE", "the CSV file to write")
    predict.add_argument(
        "--names",
        type=Path,
        metavar="FILE",
        help="names.csv from the report, or clusters.csv: adds each cluster's name",
    )
    predict.add_argument(
        "--encoder", metavar="FOLDER", help="a copy of the pretrained encoder that the model uses"
    )

    demo = command("demo", "Cluster 1,797 handwritten digits that come with the install.")
    _add_output(demo, "DIR", "the folder for the results (default: %(default)s)", "sortal-demo")
    _add_fitting(demo)
    return parser


def _add_input(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path",
        type=Path,
        metavar="INPUT",
        help="a table (CSV, TSV, xlsx, Parquet, JSON Lines), a .txt file of lines, a .npy or .npz "
        "file, or a folder or .zip of photos or texts",
    )
    parser.add_argument(
        "--id",
        dest="id_column",
        metavar="COLUMN",
        help="the column that names each item (default: an evident one, else row numbers)",
    )
    parser.add_argument(
        "--text",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column of free text; may be repeated",
    )
    parser.add_argument("--sheet", metavar="NAME", help="a workbook's sheet (default: the largest)")
    parser.add_argument(
        "--encoding", metavar="NAME", help="a text file's encoding, such as cp1251 (default: found)"
    )


def _add_output(parser: ArgumentParser, kind: str, text: str, default: str | None = None) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar=kind, help=text, default=default, required=not default
    )


def _add_fitting(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-k",
        dest="n_clusters",
        type=_positive,
        metavar="K",
        help="the number of clusters (default: found from the data)",
    )
    parser.add_argument("--seed", type=int, default=0, help="the random seed (default: 0)")
    parser.add_argument("--device", default="auto", help="auto (the default), cpu or cuda")


def _role(text: str) -> tuple[str, str]:
    column, equals, role = text.rpartition("=")
    if not equals:
        raise ArgumentTypeError(f"expected COLUMN=ROLE, such as zip=category, not {text!r}")
    return column, role


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number of 1 or more, not {text!r}")
    return int(text)
