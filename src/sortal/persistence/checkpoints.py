"""The state of an unfinished fit, kept in a file so that the fit can go on from there.

A fit is a series of stages, such as the training of one network. A repeated fit does the quick work
between the stages again, and each stage takes up what the file holds of it.
"""

import json
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sortal._utils.types import State
from sortal.exceptions import CheckpointError
from sortal.persistence.atomic import replace_files

CHECKPOINT = "checkpoint.safetensors"  # its name in a command's folder
SAVE_EVERY = 20.0  # seconds


class Checkpoint:
    """A file, and a `key` that stands for the items and settings of the one fit that may use it."""

    def __init__(self, path: Path, key: str, writes: bool = True) -> None:
        self.path, self.key, self.writes = path, key, writes
        self.facts: State = {}  # JSON values by stage, and the seed
        self.arrays: dict[str, np.ndarray] = {}
        self._n_stages, self._saved_at = 0, time.monotonic()
        if path.exists():
            self._read()

    def begin_stage(self, digest: str) -> tuple[State, dict[str, np.ndarray]]:
        """Return what was kept of the next stage, if its inputs had this digest too.

        On other hardware, the work before a stage can round differently, and find other leaves.
        """
        self._n_stages, self._digest = self._n_stages + 1, digest
        facts, prefix = self.facts.get(self._stage, {}), f"{self._stage}/"
        if facts.get("digest") != digest:
            return {}, {}
        own = (name for name in self.arrays if name.startswith(prefix))
        return facts, {name.removeprefix(prefix): self.arrays[name] for name in own}

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= SAVE_EVERY

    def write(self, facts: State, arrays: Mapping[str, np.ndarray]) -> None:
        """Keep the state of the present stage, and replace the file atomically."""
        if self.writes:
            self.facts[self._stage] = facts | {"digest": self._digest}
            self.arrays |= {f"{self._stage}/{name}": one.copy() for name, one in arrays.items()}
            metadata = {"key": self.key, "facts": json.dumps(self.facts)}
            replace_files({self.path: save(self.arrays, metadata)})
        self._saved_at = time.monotonic()

    @property
    def _stage(self) -> str:
        return str(self._n_stages)

    def _read(self) -> None:
        try:
            with safe_open(self.path, "numpy") as file:
                metadata = file.metadata() or {}
                if metadata.get("key") != self.key:
                    raise CheckpointError(
                        f"{self.path} is from a fit with other items or settings. Repeat those to "
                        "go on with it, or delete it to start afresh."
                    )
                self.facts, self.arrays = json.loads(metadata["facts"]), file.get_tensors()
        except (SafetensorError, KeyError, json.JSONDecodeError) as error:
            raise CheckpointError(f"{self.path} is damaged. Delete it to start afresh.") from error
