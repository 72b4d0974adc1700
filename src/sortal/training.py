"""The one training loop: the only place where an optimiser steps.

A model describes its learning as a list of `Update`s. A `Trainer` owns all the rest: device,
precision, randomness, progress, checkpoints and the check for divergence.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from torch import Tensor, nn
from torch.optim.adam import adam
from tqdm.auto import tqdm

from sortal.checkpoints import Checkpoint
from sortal.nn.networks import initialise

Batch = TypeVar("Batch")
Network = TypeVar("Network", bound=nn.Module)

CHECK_EVERY = 20  # steps; reading a loss makes a GPU wait
SAVE_EVERY = 20.0  # seconds


class DivergenceError(FloatingPointError):
    """A loss became infinite or NaN."""


def constant(progress: float) -> float:
    """Keep the full learning rate throughout."""
    return 1.0


def one_cycle(progress: float) -> float:
    """Warm up over the first tenth of training, then fall linearly to zero."""
    return min(progress / 0.1, (1 - progress) / 0.9)


@dataclass(frozen=True)
class Adam:
    """Optimiser settings. `schedule` maps the share of training done to a factor on the rate.

    A gradient longer than `max_norm` is shortened to it.
    """

    learning_rate: float
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    schedule: Callable[[float], float] = constant
    max_norm: float | None = None


@dataclass(frozen=True)
class Update(Generic[Batch]):
    """One player's turn: lower the weighted sum of `terms` by moving `parameters` alone.

    Terms that `weights` does not name count once, and a weight may be a function of the share of
    training done. Each of the `repeats` takes a fresh batch.
    """

    parameters: Sequence[Tensor]
    terms: Callable[[Batch], Mapping[str, Tensor]]
    optimiser: Adam
    weights: Mapping[str, float | Callable[[float], float]] = field(default_factory=dict)
    repeats: int = 1

    def total(self, terms: Mapping[str, Tensor], progress: float) -> Tensor:
        """Return the weighted sum."""
        weights = (self.weights.get(name, 1.0) for name in terms)
        factors = (weight(progress) if callable(weight) else weight for weight in weights)
        return torch.stack([f * t for f, t in zip(factors, terms.values(), strict=True)]).sum()


class Trainer:
    """The device and randomness of one fit. It never touches a global generator or setting."""

    def __init__(self, random_state: Any = 0, device: str = "auto", verbose: bool = False) -> None:
        seed = _seed(random_state)
        self.device = choose_device(device)
        self.verbose = verbose
        self.rng = np.random.default_rng(seed)
        self.generator = torch.Generator(self.device).manual_seed(seed)

    def tensor(self, array: NDArray[Any]) -> Tensor:
        """Put an array on the training device."""
        return as_tensor(array).to(self.device)

    def start(self, network: Network) -> Network:
        """Put a new network on the training device and draw its first weights."""
        initialise(network.to(self.device), self.generator)
        return network

    def batches(self, n_rows: int, size: int) -> Iterator[Tensor]:
        """Yield row numbers without end, shuffled on each pass, in batches of one size."""
        size = min(size, n_rows)
        while True:
            order = torch.randperm(n_rows, generator=self.generator, device=self.device)
            yield from order[: n_rows - n_rows % size].split(size)

    def train(
        self,
        updates: Sequence[Update[Batch]],
        batches: Iterator[Batch],
        n_steps: int,
        label: str,
        *,
        checkpoint: Checkpoint | None = None,
        buffers: Iterable[tuple[str, Tensor]] = (),
        watch: Callable[[int], None] = lambda done: None,
    ) -> None:
        """Apply each update in turn, `n_steps` times over, telling `watch` how many are done.

        A `checkpoint` keeps the parameters, the optimisers, the randomness and named `buffers`. If
        the terms and the batches depend on nothing else, a resumed fit ends as an unbroken one.
        """
        optimisers = [_Optimiser(update.parameters, update.optimiser) for update in updates]
        precision = torch.autocast(self.device.type, torch.bfloat16, has_bfloat16(self.device))
        learned = (tensor for optimiser in optimisers for tensor in optimiser.state())
        kept = dict(buffers) | {str(place): tensor for place, tensor in enumerate(learned)}
        first = checkpoint.restore(kept, self.rng, self.generator) if checkpoint else 0
        saved_at = time.monotonic()
        steps, quiet = range(first, n_steps), not self.verbose
        bar = tqdm(steps, label, n_steps, leave=False, disable=quiet, unit="step", initial=first)
        with bar, torch.inference_mode(False), torch.enable_grad():
            for step in bar:
                latest: dict[str, Tensor] = {}
                progress = (step + 0.5) / n_steps
                for update, optimiser in zip(updates, optimisers, strict=True):
                    for _ in range(update.repeats):
                        batch = next(batches)
                        with precision:
                            terms = update.terms(batch)
                        optimiser.step(update.total(terms, progress), progress)
                        latest.update(terms)
                if step % CHECK_EVERY == 0 or step == n_steps - 1:
                    bar.set_postfix(_finite_values(latest, step), refresh=False)
                    is_due = time.monotonic() - saved_at >= SAVE_EVERY or step == n_steps - 1
                    if checkpoint and is_due:
                        checkpoint.write(step + 1, kept, self.rng, self.generator)
                        saved_at = time.monotonic()
                watch(step + 1)


class _Optimiser:
    """Adam's state, around torch's fused kernel.

    The `torch.optim.Adam` class would do, but making one imports torch's compiler, which takes
    longer than a small fit.
    """

    def __init__(self, parameters: Sequence[Tensor], settings: Adam) -> None:
        self.parameters = list(parameters)
        self.settings = settings
        self.means = [torch.zeros_like(p) for p in parameters]
        self.squares = [torch.zeros_like(p) for p in parameters]
        self.counts = [p.new_zeros(()) for p in parameters]

    def state(self) -> list[Tensor]:
        return [*(p.detach() for p in self.parameters), *self.means, *self.squares, *self.counts]

    def step(self, loss: Tensor, progress: float) -> None:
        for parameter in self.parameters:
            parameter.grad = None
        # Unlike autograd.grad, this lays each gradient out like its parameter, as the kernel needs.
        loss.backward(inputs=self.parameters)
        if self.settings.max_norm:
            nn.utils.clip_grad_norm_(self.parameters, self.settings.max_norm, foreach=True)
        with torch.no_grad():
            adam(
                self.parameters,
                [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters],
                self.means,
                self.squares,
                max_exp_avg_sqs=[],
                state_steps=self.counts,
                fused=True,
                amsgrad=False,
                beta1=self.settings.betas[0],
                beta2=self.settings.betas[1],
                lr=self.settings.learning_rate * self.settings.schedule(progress),
                weight_decay=self.settings.weight_decay,
                eps=1e-8,
                maximize=False,
            )


def _finite_values(terms: Mapping[str, Tensor], step: int) -> dict[str, float]:
    values = {name: term.item() for name, term in terms.items()}
    for name, value in values.items():
        if not math.isfinite(value):
            raise DivergenceError(
                f"Training diverged: the {name} loss was {value} at step {step + 1}. "
                "Try a lower learning rate."
            )
    return values


def sampler(random_state: Any) -> torch.Generator:
    """Return the randomness of a fitted model's draws. None is fresh, and leaves NumPy's alone."""
    source = np.random.RandomState() if random_state is None else random_state
    return torch.Generator().manual_seed(_seed(source))


def _seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def choose_device(name: str) -> torch.device:
    """Turn "auto" into a CUDA GPU if there is one, else the CPU; check any other name."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    usable = ["cpu", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    if name not in usable and f"{name}:0" not in usable:
        raise ValueError(
            f"There is no device {name!r} here. Choose from auto, {', '.join(usable)}."
        )
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def as_tensor(array: NDArray[Any]) -> Tensor:
    """Share an array's memory with torch, copying only a reversed or read-only one."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))
