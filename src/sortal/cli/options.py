"""The options that several commands share, each declared once."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, Token

import sortal
from sortal._utils.messages import listing, quoted
from sortal.exceptions import InputError


def whole_number(least: int, name: str | None = None) -> Parameter:
    """Declare a count. cyclopts would round 2.5."""

    def convert(_: object, tokens: Sequence[Token]) -> int:
        if not (text := tokens[-1].value).isdecimal() or int(text) < least:
            raise ValueError(f"Expected a whole number of {least} or more.")
        return int(text)

    return Parameter(name=name, converter=convert, metavar="N")


def _pairs(form: str, name: str | None = None) -> Parameter:
    def check(_: object, texts: Sequence[str]) -> None:
        if not all("=" in text for text in texts):
            raise ValueError(f"Expected {form}.")

    return Parameter(name=name, validator=check, metavar=form)


Output = Annotated[Path, Parameter(alias="-o")]
Column = Annotated[str | None, Parameter(metavar="COLUMN")]
Columns = Annotated[tuple[str, ...], Parameter(metavar="COLUMN")]
Name = Annotated[str | None, Parameter(metavar="NAME")]
INPUT = Parameter(
    help="A table (CSV, TSV, xlsx, Parquet, JSON Lines), a .txt file of lines, a .npy or .npz "
    "file, a folder of Parquet files, or a folder or .zip of photos or texts."
)
Input = Annotated[Path, INPUT]
Truth = Annotated[Column, Parameter(help="Known classes, used only to score the result.")]
Clusters = Annotated[
    int | None,
    whole_number(1, "-k"),
    Parameter(help="The number of clusters (default: found from the data)."),
]
Ray = Annotated[
    str | bool,
    Parameter(
        metavar="[ADDRESS]",
        help="Share the work out on Ray: a local instance, or the cluster at this address.",
    ),
]
Settings = Annotated[
    tuple[str, ...],
    _pairs("NAME=VALUE", "--set"),
    Parameter(help="An argument of the method, such as n_steps=1000. May be repeated."),
]
Encoder = Annotated[
    Name,
    Parameter(
        help="For texts or photos: a name on the Hugging Face hub, or a folder; tfidf and pixels "
        "need no download. With a saved model: a folder with a copy of its own encoder."
    ),
]


@Parameter(name="*", group="Reading the input")
@dataclass(frozen=True)
class Format:
    """How a file is read.

    Parameters
    ----------
    sheet
        A workbook's sheet (default: the largest).
    encoding
        A text file's encoding, such as cp1251 (default: found).
    """

    sheet: Name = None
    encoding: Name = None

    def options(self, **others: Any) -> dict[str, Any]:
        """Return these options and any others, as a workflow takes them."""
        return asdict(self) | others


@dataclass(frozen=True)
class Reading(Format):
    """How a file of items is read.

    Parameters
    ----------
    id_column
        The column that names each item (default: an evident one, else row numbers).
    text
        A column of free text. May be repeated.
    """

    id_column: Annotated[Column, Parameter(name="--id")] = None
    text: Columns = ()


@Parameter(name="*", group="Fitting")
@dataclass(frozen=True)
class Fitting:
    """Where and how a fit runs.

    Parameters
    ----------
    seed
        The random seed (default: 0, but a saved generator makes fresh items).
    device
        auto (the default), cpu or cuda.
    """

    seed: Annotated[int | None, whole_number(0)] = None
    device: Annotated[str, Parameter(metavar="NAME")] = "auto"

    def build(
        self, estimator: str, settings: Sequence[str] = (), label: str = "", **given: Any
    ) -> Any:
        """Return an estimator with these options, any `given` arguments, and those of --set."""
        model = getattr(sortal, estimator)(random_state=self.seed or 0, device=self.device)
        arguments = {name: value for name, value in given.items() if value is not None}
        arguments |= dict(map(_setting, settings))
        known = set(model.get_params()) - {"roles", "random_state", "device", "verbose"}
        if unknown := sorted(set(arguments) - known):
            raise InputError(
                f"{label or estimator} has no setting {quoted(unknown[0])}. It has "
                f"{listing(sorted(known), 20)}."
            )
        return model.set_params(roles=self.roles or None, verbose=sys.stderr.isatty(), **arguments)

    @property
    def roles(self) -> dict[str, str]:
        return {}


@dataclass(frozen=True)
class Roles(Fitting):
    """What a fit makes of the columns.

    Parameters
    ----------
    ignore
        A column to leave out. May be repeated.
    role
        Overrule a guess. May be repeated.
        For items: number, category, date, date-dmy, date-mdy, text, vector, caption, id or ignore.
        For recordings: series, time, date-dmy, date-mdy, value, end or ignore.
    """

    ignore: Columns = ()
    role: Annotated[tuple[str, ...], _pairs("COLUMN=ROLE")] = ()

    @property
    def roles(self) -> dict[str, str]:
        from sortal.workflows.inputs import merge_roles

        given = [text.rpartition("=")[::2] for text in self.role]
        return merge_roles([*given, *((name, "ignore") for name in self.ignore)])


@dataclass(frozen=True)
class SeriesRoles(Roles):
    """What a fit makes of the columns of recordings.

    Parameters
    ----------
    time
        The column of times.
    series
        A column that names the series. May be repeated.
    value
        A column of observations (default: all numbers). May be repeated.
    """

    time: Column = None
    series: Columns = ()
    value: Columns = ()

    @property
    def roles(self) -> dict[str, str]:
        named = {"series": self.series, "time": [self.time], "value": self.value}
        return {name: one for one, names in named.items() for name in names if name} | super().roles


# A group that none of its options is given for takes its default.
FORMAT, READING, FITTING, ROLES, SERIES_ROLES = (
    Format(),
    Reading(),
    Fitting(),
    Roles(),
    SeriesRoles(),
)


def ray_address(ray: str | bool) -> str | None:
    """`--ray` with no address asks for a local instance."""
    return "local" if ray is True else ray or None


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name, json.loads(value.lower().replace("none", "null"))
    except ValueError:
        return name, value
