"""Work on the parts of an input. Each result is kept on disk until all have been used."""

import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl
from tqdm.auto import tqdm

from sortal._utils.types import Data, State
from sortal.base import Estimator
from sortal.distributed.ray import run_on_ray
from sortal.exceptions import InputError, ModelFileError
from sortal.io.dataset import Dataset, read_dataset
from sortal.persistence import storage
from sortal.persistence.atomic import replace_files
from sortal.preprocessing.base import PreparedData
from sortal.preprocessing.encoders.images import UnreadableError
from sortal.preprocessing.streaming import Notes, with_notes

#: A model, a part's items and their ids → arrays, with a row for each item that could be read.
Task = Callable[[Any, PreparedData, pl.Series], State]


@dataclass
class Job:
    """A task for each part of a dataset. Another process opens the dataset's file for itself."""

    task: Task
    model: Estimator
    dataset: Any
    source: State | None  # the arguments of `read_dataset`, unless the items were given in memory
    spans: list[slice]
    prepared: PreparedData | None  # all the items, if a fit has read them already

    def __call__(self, number: int) -> bytes:
        """Return a part's outcome as the content of a file."""
        return storage.serialise(self.outcome(number))

    def __getstate__(self) -> State:
        model, dataset = copy(self.model), None if self.source else self.dataset
        model.set_params(verbose=False)
        return vars(replace(self, model=model, dataset=dataset, prepared=None))

    def outcome(self, number: int) -> State:
        """Return the task's result, the input's rows that it is for, and what to tell the user."""
        if self.dataset is None and self.source:
            self.dataset = read_dataset(**self.source)
        span = self.spans[number]
        outcome, notes = with_notes(partial(self._work, span), span, len(self.dataset))
        return outcome | {"notes": notes}

    def key(self) -> str:
        """Stand for the model, the input and the options, so that no other run takes up parts."""
        if self.source is None:
            return uuid.uuid4().hex
        stamps = [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in self.dataset.files]
        options = version("sortal"), self.task.__name__, self.source, len(self.spans)
        return storage.fingerprint([self.model._state()["fitted"], stamps, options])

    def _work(self, span: slice) -> State:
        done = self.prepared.part(span) if self.prepared else None
        dataset = done.dataset if done else self.dataset.part(span)
        ids = self.model.reader_.ids(dataset, self.model.roles)
        outcome: State
        try:
            prepared = done or self.model.read(dataset)
            if prepared.items.shape[0] == 0:
                raise UnreadableError("No file can be read as an image.", prepared.skipped)
        except UnreadableError as error:
            skipped, outcome = error.skipped, {"refusal": str(error)}
        else:
            result = self.task(self.model, prepared, ids) | {"rows": span.start + prepared.kept}
            skipped, outcome = prepared.skipped, {"result": result}
        return outcome | {"skipped": [(ids[row], why) for row, why in skipped.items()]}


class Results:
    """Each part's result in order, any number of times. It gathers the files that were skipped."""

    def __init__(self, outcomes: list[Callable[[], State]], skipped: dict[str, str]) -> None:
        self.outcomes, self.skipped, self.notes = outcomes, dict(skipped), Notes()

    def __iter__(self) -> Iterator[State]:
        refusals = []
        for outcome in (load() for load in self.outcomes):
            self.notes.give(outcome["notes"])
            self.skipped.update(outcome["skipped"])
            if "result" in outcome:
                yield outcome["result"]
            else:
                refusals.append(outcome["refusal"])
        if len(refusals) == len(self.outcomes):
            raise InputError(refusals[0])


def source_of(data: Data, aside: Iterable[str] = (), **options: Any) -> State | None:
    """Return what another process needs to open the same input, if that is a path."""
    if not isinstance(data, str | PathLike):
        return None
    return {"path": str(Path(data).absolute()), "aside": [*aside], **options}


@contextmanager
def results_of(
    task: Task,
    model: Estimator,
    items: Dataset | PreparedData,
    source: State | None,
    folder: Path,
    ray: str | None,
) -> Iterator[Results]:
    """Do the parts that the `folder` lacks. It is deleted once its results have been used.

    `ray` is "local", or the address of a Ray cluster.
    """
    dataset, prepared = (items, None) if isinstance(items, Dataset) else (items.dataset, items)
    job = Job(task, model, dataset, source, model.reader_.parts(dataset), prepared)
    if (n_parts := len(job.spans)) == 1 and not ray:
        outcome = job.outcome(0)
        yield Results([lambda: outcome], dataset.skipped)
        return
    key = job.key()
    files = [folder / f"{key}-{number}" for number in range(n_parts)]
    for other in set(folder.glob("*")) - set(files):
        other.unlink()
    wanted = [number for number, file in enumerate(files) if not file.exists()]
    if ray and wanted:
        done = run_on_ray(job, wanted, ray, model.reader_.uses_network)
    else:
        done = ((number, job(number)) for number in wanted)
    style = {"initial": n_parts - len(wanted), "disable": not model.verbose, "unit": "part"}
    with closing(done):
        for number, content in tqdm(done, "Working through the input", n_parts, False, **style):
            replace_files({files[number]: content})
    yield Results([partial(_load, file) for file in files], dataset.skipped)
    shutil.rmtree(folder)


def _load(file: Path) -> State:
    try:
        return storage.read(file)
    except ModelFileError as error:
        file.unlink()
        raise InputError(f"{file} was damaged, and has been deleted. Try again.") from error
