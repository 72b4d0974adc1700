"""The list of commands. Each is a function, whose signature and docstring give its options."""

from collections.abc import Callable

from cyclopts import App, Parameter

from sortal import __version__
from sortal.cli.cluster import cluster, demo
from sortal.cli.generate import generate
from sortal.cli.label import classify, suggest
from sortal.cli.predict import export, predict
from sortal.cli.search import duplicates, index, search
from sortal.cli.sequences import forecast, plan

COMMANDS: list[Callable[..., None]] = [
    cluster,
    predict,
    demo,
    index,
    search,
    duplicates,
    suggest,
    classify,
    generate,
    forecast,
    plan,
    export,
]


def build_parser() -> App:
    """Return the application. It raises its errors, and reads no value as JSON."""
    app = App(
        name="sortal",
        help="Find the kinds hidden in unlabeled data.",
        version=f"sortal {__version__}",
        default_parameter=Parameter(
            negative=(), allow_repeating=True, json_list=False, json_dict=False, show_default=False
        ),
        help_format="plaintext",  # Markdown would double the time of --help
        print_error=False,
        exit_on_error=False,
    )
    for place, command in enumerate(COMMANDS):
        app.command(command, sort_key=place)
    return app
