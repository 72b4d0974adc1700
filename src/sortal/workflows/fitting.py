"""What the workflows that fit a model share. They log their progress to the logger "sortal"."""

import logging
import time
from collections.abc import Iterable
from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, Unpack

import torch

from sortal._utils.messages import count, in_command, printable
from sortal._utils.types import Data
from sortal.base import Estimator, Model
from sortal.distributed.torchrun import find_group
from sortal.exceptions import InputError
from sortal.io.dataset import Dataset
from sortal.io.outputs import OutputFolder
from sortal.io.sequences import read_sequences
from sortal.persistence.checkpoints import CHECKPOINT
from sortal.preprocessing.base import PreparedData
from sortal.preprocessing.sequences.data import SequenceData
from sortal.sequence_model import SequenceModel
from sortal.workflows.inputs import AnyPath, FormatOptions, fitting_roles

MODEL = "model.sortal"

Fitted = TypeVar("Fitted", bound=Estimator)
log = logging.getLogger("sortal")


def is_fitted(model: Model) -> bool:
    return hasattr(model, "reader_")


def require_kind(model: object, kind: Any, name: str) -> None:
    """Refuse a model that is not of this kind, which the message calls `name`."""
    if not isinstance(model, kind):
        raise InputError(f"This needs {name}, not {type(model).__name__}.")


def fit_folder(output: AnyPath, command: str, fits: bool = True) -> OutputFolder:
    """Return the folder of a fit's results. If workers share the fit, only the first writes."""
    team = find_group(torch.device("cpu")) if fits else None
    return OutputFolder(Path(output), command, writes=team is None or team.rank == 0)


def read_for_fit(
    model: Fitted, dataset: Dataset, ignore: Iterable[str | None] = ()
) -> tuple[Fitted, PreparedData]:
    """Return a copy of the model that ignores these columns, and the items as it reads them."""
    model = copy(model).set_params(roles=fitting_roles(dataset, model.roles, ignore))
    prepared = model.read(dataset, fitting=True)
    if (reader := prepared.reader).kind == "table":
        lines = "".join(f"  {role:10}{printable(text, 2000)}\n" for role, text in reader.summary())
        advice = in_command("--role COLUMN=ROLE", "roles=")
        log.info(f"Columns by role (to change one: {advice})\n{lines}")
    elif reader.kind == "images":
        log.info(f"Photos are read as {reader}.\n")
    return model, prepared


def read_recordings(
    model: SequenceModel, data: Data, fitting: bool, **options: Unpack[FormatOptions]
) -> SequenceData:
    """Read sequences as the model does."""
    sequences = read_sequences(data, **options) if isinstance(data, str | PathLike) else data
    recordings = model.read(sequences, fitting=fitting)
    size = f"{count(len(recordings), 'run')}, {count(len(recordings.steps), 'step')}"
    log.info(f"Read {size}, {(~recordings.seen).sum():,} missing: {recordings.reader}.")
    return recordings


def model_file(model: Model) -> bytes:
    """Return the content of a model's file. Loaded again, it shows no progress."""
    return copy(model).set_params(verbose=False).to_bytes()


def fit_and_save(
    model: Model, items: Data, folder: OutputFolder, name: str = MODEL, **options: Any
) -> list[Path]:
    """Fit and save at once, so that nothing that fails later costs a long fit."""
    checkpoint = options.get("progress", folder.path) / CHECKPOINT
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        log.info(f"Found {checkpoint}.")
    start = time.perf_counter()
    model.fit(items, checkpoint=checkpoint, **options)
    files, seconds = folder.write({name: model_file(model)}), time.perf_counter() - start
    for file in files:
        checkpoint.unlink(missing_ok=True)
        log.info(f"Fitted {type(model).__name__} ({seconds:.0f} s), and saved it as {file}.")
    return files
