"""From a file of items to a file of a model's answers."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from sortal._utils.messages import in_command, option
from sortal._utils.settings import standard_settings
from sortal._utils.types import Data, State
from sortal.base import Estimator, Model
from sortal.cluster.clusterer import Clusterer
from sortal.cluster.imsat import IMSAT
from sortal.exceptions import InputError
from sortal.forecast.tdvae import TDVAE
from sortal.generate.gan import GAN
from sortal.generate.infogan import InfoGAN
from sortal.generate.vae import VAE
from sortal.io.names import read_names
from sortal.io.outputs import OutputFolder, protect, table_file
from sortal.preprocessing.base import PreparedData
from sortal.preprocessing.sequences.data import SequenceData
from sortal.search.columns import Blobs
from sortal.search.hasher import Hasher
from sortal.semi_supervised.classifier import FewLabelClassifier
from sortal.semi_supervised.gan import SemiSupervisedGAN
from sortal.semi_supervised.regressor import FewLabelRegressor
from sortal.sequence_model import SequenceModel
from sortal.workflows.fitting import read_recordings
from sortal.workflows.inputs import AnyPath, ReadOptions, input_paths, open_input
from sortal.workflows.jobs import results_of, source_of


class Written(NamedTuple):
    """What `predict_file` wrote."""

    n_rows: int
    columns: list[str]
    skipped: dict[str, str]


@standard_settings
def predict_file(
    model: Model,
    path: Data,
    output: AnyPath,
    *,
    ray: str | None = None,
    id_column: str | None = None,
    text: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    names: Mapping[int, str] | AnyPath | None = None,
) -> Written:
    """Write a model's answers for a file or folder of any size, as `sortal predict` does.

    Only a part of the input is held at a time. After a failure, the same call with a path goes on
    from the parts that are done.

    Parameters
    ----------
    model : fitted estimator
        Any but a `GAN`. A model of sequences gives its belief or state after each step.
    path : str, path-like, Dataset, table, array or list
        Any file or folder that the command reads, or the items themselves.
    output : str or path-like
        The file to write: Parquet if its name ends so, and else CSV. A file that is there is first
        moved aside, with an `OutputWarning`, unless it is an untouched output of this function.
    ray : str, default=None
        "local" or the address of a Ray cluster, to share the work out.
    id_column : str, default=None
        The column that names each item. By default an evident one, or else row numbers.
    text : list of str, default=()
        The columns of free text. For a fitted model, its text columns, if their names have changed.
    sheet : str, default=None
        A workbook's sheet. By default the largest.
    encoding : str, default=None
        A text file's encoding. By default it is recognised.
    names : dict of int to str, str or path-like, default=None
        A name for each cluster, to add as a column: a dict, the report's names.csv, or an edited
        clusters.csv. A file also sets the level of the cluster tree that it was saved at.

    Returns
    -------
    n_rows : int
        The number of rows written.
    columns : list of str
        Their columns.
    skipped : dict of str to str
        By name, why any files of the input have no row.

    Raises
    ------
    InputError
        If the input does not suit the model, the names are another model's, or the output would
        replace an input.

    Examples
    --------
    >>> _ = Path("sizes.csv").write_text("size\\n1.0\\n1.2\\n8.0\\n8.3")
    >>> predict_file(Clusterer(2).fit("sizes.csv"), "sizes.csv", "answers.csv")
    Written(n_rows=4, columns=['id', 'cluster', 'confidence', 'outlier'], skipped={})
    """
    if not isinstance(model, Model) or isinstance(model, GAN):
        advice = f" Use {in_command('sortal generate', 'sample')}." * isinstance(model, GAN)
        raise InputError(f"A {type(model).__name__} has no answer for each item of a file.{advice}")
    check_is_fitted(model)
    protect(input_paths(path, names), [file := Path(output)])
    for folder in input_paths(path) if file.suffix.lower() == ".parquet" else ():
        if file.resolve().is_relative_to(folder.resolve()):
            advice = f"Give {option('output', '-o')} another place."
            raise InputError(f"The result would become a part of {folder}. {advice}")
    nameable = (Clusterer, IMSAT, InfoGAN) if isinstance(names, Mapping) else (Clusterer, IMSAT)
    if names is not None and not isinstance(model, nameable):
        raise InputError(f"{option('names')} is for a report, not for a {type(model).__name__}.")
    if isinstance(names, str | PathLike):
        model, names = _named_level(model, Path(names))
    if isinstance(model, SequenceModel):
        if ray:
            raise InputError(f"{option('ray')} is for models of separate items, not of sequences.")
        recordings = read_recordings(model, path, False, sheet=sheet, encoding=encoding)
        return _write(file, [_state_table(model, recordings)], None)

    assert isinstance(model, Estimator)
    options = ReadOptions(id_column=id_column, text=text, sheet=sheet, encoding=encoding)
    dataset, source = open_input(path, **options), source_of(path, **options)
    parts = file.with_name(f".{file.name}.parts")
    with results_of(_answer, model, dataset, source, parts, ray) as results:
        tables = (pl.read_ipc(result["table"].tobytes()) for result in results)
        if names is not None:
            named = pl.col("cluster").replace_strict(names, default=None, return_dtype=pl.String)
            tables = (table.with_columns(name=named) for table in tables)
        return _write(file, tables, decimals_for(model))._replace(skipped=results.skipped)


def answer_table(model: Any, prepared: PreparedData, ids: pl.Series) -> pl.DataFrame:
    """Return a row for each item that could be read: its id, the answer, and more about that."""
    columns: dict[str, Any]
    if isinstance(model, Clusterer):
        return cluster_table(ids, *model.assign(prepared))[prepared.kept]
    if isinstance(model, Hasher):
        codes = Blobs.of_rows(np.asarray(model.transform(prepared)))
        columns = {"code": "0x" + codes.series().bin.encode("hex")}
    elif isinstance(model, VAE):
        names, latents = model.get_feature_names_out(), np.asarray(model.transform(prepared))
        columns = {"score": model.score_samples(prepared)}
        columns |= zip(names, latents.T, strict=True)
    elif isinstance(model, FewLabelClassifier):
        labels, confidence, unfamiliar = model.assign(prepared)
        columns = {"label": labels.tolist(), "confidence": confidence, "unfamiliar": unfamiliar}
    elif isinstance(model, FewLabelRegressor):
        mean, spread = model.predict(prepared, return_std=True)
        columns = {"value": mean, "std": spread}
    else:  # these have no score for outliers
        probabilities = model.predict_proba(prepared)
        best, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
        if not isinstance(model, SemiSupervisedGAN):
            return cluster_table(ids, best, confidence, None)[prepared.kept]
        columns = {"label": model.classes_[best].tolist(), "confidence": confidence}
    return pl.DataFrame({"id": ids, **columns})[prepared.kept]


def cluster_table(ids: pl.Series, clusters: Any, confidence: Any, outlier: Any) -> pl.DataFrame:
    """Return a row for each item, as in the labels.csv of a clustering."""
    columns = {"id": ids, "cluster": clusters, "confidence": confidence, "outlier": outlier}
    return pl.DataFrame(columns, schema_overrides={"outlier": pl.Boolean})


def decimals_for(model: Model) -> int | None:
    """Probabilities and scores are rounded, but not values, which are in the user's own units."""
    return None if isinstance(model, FewLabelRegressor) else 4


def _answer(model: Any, prepared: PreparedData, ids: pl.Series) -> State:
    answer_table(model, prepared, ids).write_ipc(content := io.BytesIO(), compression="lz4")
    return {"table": np.frombuffer(content.getvalue(), np.uint8)}


def _write(file: Path, tables: Iterable[pl.DataFrame], decimals: int | None) -> Written:
    shapes = []

    def counted() -> Iterator[pl.DataFrame]:
        for table in tables:
            shapes.append((len(table), table.columns))
            yield table

    content = table_file(counted(), file.suffix, decimals)
    OutputFolder(file.parent, "predict").write({file.name: content})
    return Written(sum(n_rows for n_rows, _ in shapes), shapes[0][1], {})


def _state_table(model: SequenceModel, recordings: SequenceData) -> pl.DataFrame:
    """A row for each step of each series, missing ones too."""
    recordings = replace(recordings, arrange=lambda rows: rows)
    states, steps = model.transform(recordings).round(4), np.arange(len(recordings.steps))
    name = "belief" if isinstance(model, TDVAE) else "state"
    columns = {f"{name}{place}": values for place, values in enumerate(states.T)}
    where = {"series": recordings.names[recordings.runs], "time": recordings.times(steps)}
    return pl.DataFrame(where | columns).fill_nan(None)


def _named_level(model: Any, path: Path) -> tuple[Model, dict[int, str]]:
    """Return the model at the level that the names are for, once they are seen to be its own."""
    names = read_names(path)
    if isinstance(model, Clusterer) and names.level not in (None, model.n_clusters_):
        model = model.cut(names.level or 0)
    sizes = dict(pl.Series(model.labels_).value_counts().rows())
    fits = (one in sizes and names.sizes.get(one) in (None, sizes[one]) for one in names.names)
    if not all(fits):
        raise InputError(
            f"{path} does not match this model's clusters. Take the names from the report or the "
            "clusters.csv that was written with it."
        )
    return model, names.names
