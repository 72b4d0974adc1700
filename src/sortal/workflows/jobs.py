"""Work on the parts of an input. Each result is kept on disk until all have been used."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from tqdm.auto import tqdm

from sortal._utils.types import State
from sortal.distributed.ray import run_on_ray
from sortal.exceptions import InputError, ModelFileError
from sortal.persistence import storage
from sortal.persistence.atomic import replace_files
from sortal.preprocessing.base import PreparedData
from sortal.preprocessing.encoders.images import UnreadableError
from sortal.preprocessing.streaming import Notes, with_notes
from sortal.workflows.feed import Feed

#: A model, a part's items and their ids → arrays, with a row for each item that could be read.
Task = Callable[[Any, PreparedData, pl.Series], State]


@dataclass(frozen=True)
class Job:
    """A task for each part of a feed."""

    task: Task
    feed: Feed

    def __call__(self, number: int) -> bytes:
        """Return a part's outcome as the content of a file."""
        return storage.serialise(self.outcome(number))

    def outcome(self, number: int) -> State:
        """Return the task's result, the input's rows that it is for, and what to tell the user."""
        span = self.feed.spans[number]
        outcome, notes = with_notes(partial(self._work, span), span, len(self.feed.dataset))
        return outcome | {"notes": notes}

    def _work(self, span: slice) -> State:
        ids = self.feed.ids(span)
        outcome: State
        try:
            prepared = self.feed.read(span)
        except UnreadableError as error:
            skipped, outcome = error.skipped, {"refusal": str(error)}
        else:
            result = self.task(self.feed.model, prepared, ids)
            skipped, outcome = prepared.skipped, {"result": result}
            result["rows"] = span.start + prepared.kept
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


@contextmanager
def results_of(task: Task, feed: Feed, folder: Path, ray: str | None) -> Iterator[Results]:
    """Do the parts that the `folder` lacks. It is deleted once its results have been used.

    `ray` is "local", or the address of a Ray cluster.
    """
    job, n_parts = Job(task, feed), len(feed.spans)
    if n_parts == 1 and not ray:
        outcome = job.outcome(0)
        yield Results([lambda: outcome], feed.dataset.skipped)
        return
    key = feed.key(task.__name__)
    files = [folder / f"{key}-{number}" for number in range(n_parts)]
    for other in set(folder.glob("*")) - set(files):
        other.unlink()
    wanted = [number for number, file in enumerate(files) if not file.exists()]
    done = run_on_ray(job, wanted, ray) if ray and wanted else ((n, job(n)) for n in wanted)
    style = {"initial": n_parts - len(wanted), "disable": not feed.model.verbose, "unit": "part"}
    with closing(done):
        for number, content in tqdm(done, "Working through the input", n_parts, False, **style):
            replace_files({files[number]: content})
    yield Results([partial(_load, file) for file in files], feed.dataset.skipped)
    shutil.rmtree(folder)


def _load(file: Path) -> State:
    try:
        return storage.read(file)
    except ModelFileError as error:
        file.unlink()
        raise InputError(f"{file} was damaged, and has been deleted. Try again.") from error
