"""Image files as frames."""

from dataclasses import dataclass

import numpy as np

from sortal.io.dataset import Dataset
from sortal.persistence.tags import stored
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.encoders.images import PixelReader
from sortal.preprocessing.sequences.data import SequenceData, SequenceReader


@stored("frame-reader")
@dataclass(frozen=True)
class FrameReader(SequenceReader):
    """Brings frames to one size. One that cannot be read is a missing step."""

    kind = "images"
    pixels: PixelReader

    def __str__(self) -> str:
        return f"frames of {self.pixels}"

    @property
    def shape(self) -> list[int]:
        return [self.pixels.height, self.pixels.width, 3]

    def read_runs(self, dataset: Dataset, runtime: Runtime) -> SequenceData:
        run, step = dataset.columns["run", "step"].to_numpy().T
        lasts = np.flatnonzero(np.diff(run, append=-1))
        lengths, frames = step[lasts] + 1, self.pixels.read(dataset, runtime)
        places = (lengths.cumsum() - lengths)[run] + step
        steps = np.zeros((lengths.sum(), *self.shape), np.uint8)
        seen = np.zeros(len(steps), bool)
        steps[places[frames.kept]], seen[places[frames.kept]] = frames.items, True
        names = dataset.column("series")[lasts].to_list()
        return SequenceData(
            steps, lengths, seen, self, lambda rows: np.split(rows[places], lasts[:-1] + 1), names
        )
