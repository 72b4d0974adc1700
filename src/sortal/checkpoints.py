"""The state of an unfinished fit, kept in a file so that the fit can go on from there."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from sortal.atomic import replace_files


@dataclass(frozen=True)
class Checkpoint:
    """A file, and a `key` that stands for the items and settings of the one fit that may use it."""

    path: Path
    key: str

    def has_begun(self) -> bool:
        """Whether there is a state to go on from. One that is not this fit's is refused."""
        if not self.path.exists():
            return False
        try:
            with safe_open(self.path, "pt") as file:
                key = (file.metadata() or {}).get("key")
        except SafetensorError as error:
            raise ValueError(f"{self.path} is damaged. Delete it to start afresh.") from error
        if key != self.key:
            raise ValueError(
                f"{self.path} is from a fit with other items or settings. Repeat those to go on "
                "with it, or delete it to start afresh."
            )
        return True

    def write(
        self,
        step: int,
        tensors: Mapping[str, Tensor],
        rng: np.random.Generator,
        generator: torch.Generator,
    ) -> None:
        """Replace the file, atomically."""
        named = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        facts = {"key": self.key, "step": str(step), "rng": json.dumps(rng.bit_generator.state)}
        replace_files({self.path: save(named | {"generator": generator.get_state()}, facts)})

    def read(self, name: str) -> Tensor:
        """Return one tensor."""
        with safe_open(self.path, "pt") as file:
            return file.get_tensor(name).clone()

    def restore(
        self, tensors: Mapping[str, Tensor], rng: np.random.Generator, generator: torch.Generator
    ) -> int:
        """Put back, in place, what `write` was given, and return the number of steps done."""
        if not self.has_begun():
            return 0
        with safe_open(self.path, "pt") as file:
            for name, tensor in tensors.items():
                tensor.copy_(file.get_tensor(name))
            generator.set_state(file.get_tensor("generator").clone())
            rng.bit_generator.state = json.loads(file.metadata()["rng"])
            return int(file.metadata()["step"])
