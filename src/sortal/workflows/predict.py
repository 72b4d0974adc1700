"""From a file of items to a file of a model's answers."""

import io
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from sortal._utils.types import State
from sortal.base import Estimator
from sortal.exceptions import InputError
from sortal.generate.gan import GAN
from sortal.io.outputs import OutputFolder, protect, table_file
from sortal.preprocessing.base import PreparedData
from sortal.workflows.feed import Feed
from sortal.workflows.jobs import Results, results_of
from sortal.workflows.predictions import answer_table, decimals_for


class Written(NamedTuple):
    """The file's number of rows and its columns, and by name why any input files have no row."""

    n_rows: int
    columns: list[str]
    skipped: dict[str, str]


def predict_file(
    model: Estimator,
    path: str | PathLike[str],
    output: str | PathLike[str],
    *,
    ray: str | None = None,
    id_column: str | None = None,
    text: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    names: Mapping[int, str] | None = None,
) -> Written:
    """Do what `sortal predict` does: write the model's answers for a file or folder of any size.

    The output is Parquet if its name says so, and else CSV. After a failure, the same call goes on
    from the parts that are done. `ray` is "local", or the address of a Ray cluster. `names`
    adds a name for each cluster.
    """
    path, output = Path(path), Path(output)
    if not isinstance(model, Estimator) or isinstance(model, GAN):
        raise InputError(f"A {type(model).__name__} has no answer for each item of a file.")
    check_is_fitted(model)
    options = {"id_column": id_column, "text": text, "sheet": sheet, "encoding": encoding}
    feed = Feed(model, path, options)
    protect([path], [output])
    if output.suffix.lower() == ".parquet" and output.resolve().is_relative_to(path.resolve()):
        raise InputError(f"The result would become a part of {path}. Give -o another place.")
    sizes: list[int] = []
    columns: dict[str, Any] = {}

    def tables(results: Results) -> Iterator[pl.DataFrame]:
        for result in results:
            table = pl.read_ipc(result["table"].tobytes())
            if names is not None:
                named = pl.col("cluster").replace_strict(
                    names, default=None, return_dtype=pl.String
                )
                table = table.with_columns(name=named)
            sizes.append(len(table))
            columns.update(table.schema)
            yield table

    with results_of(_answer, feed, output.with_name(f".{output.name}.parts"), ray) as results:
        OutputFolder(output.parent, "predict").write(
            {output.name: table_file(tables(results), output.suffix, decimals_for(model))}
        )
    return Written(sum(sizes), list(columns), results.skipped)


def _answer(model: Any, prepared: PreparedData, ids: pl.Series) -> State:
    answer_table(model, prepared, ids).write_ipc(content := io.BytesIO(), compression="lz4")
    return {"table": np.frombuffer(content.getvalue(), np.uint8)}
