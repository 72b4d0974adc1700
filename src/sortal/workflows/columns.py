"""How the options that name columns apply to an input."""

from collections.abc import Sequence

from sortal._utils.messages import quoted
from sortal.base import Estimator
from sortal.exceptions import InputError
from sortal.io.dataset import Dataset


def given_roles(
    id_column: str | None,
    ignore: Sequence[str | None],
    text: Sequence[str],
    role: Sequence[tuple[str, str]],
) -> list[tuple[str, str]]:
    """Return each column that an option names, with its role."""
    named = [(id_column, "id"), *role, *((name, "ignore") for name in ignore)]
    return [(name, one) for name, one in named if name is not None] + [(n, "text") for n in text]


def fitting_roles(
    dataset: Dataset, given: Sequence[tuple[str, str]], previous: Estimator | None
) -> dict[str, str] | None:
    """Return the roles that the options give, over those of a `previous` model."""
    if dataset.kind != "table":
        if misplaced := [name for name, role in given if role not in ("id", "ignore")]:
            raise InputError(f"The input is no table, so it has no column {quoted(misplaced[0])}.")
        return None
    roles: dict[str, str] = {}
    for name, role in given:
        if roles.setdefault(name, role) != role and {roles[name], role} != {"id", "ignore"}:
            raise InputError(f"Column {quoted(name)} cannot be both {roles[name]} and {role}.")
    if previous and (earlier := previous.reader_.roles):
        return {name: earlier.get(name, "ignore") for name in dataset.columns.columns} | roles
    return roles
