"""The one training loop: the only place where an optimiser steps.

A model describes its learning as a list of `Update`s. A `Trainer` owns all the rest: device,
precision, randomness, progress, checkpoints, other workers and the check for divergence.
"""

import hashlib
import itertools
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from torch import Tensor, nn
from torch.optim.adam import adam
from tqdm.auto import tqdm

from sortal._utils.types import State
from sortal.distributed import torchrun
from sortal.exceptions import DivergenceError, InputError
from sortal.nn.networks import initialise
from sortal.nn.threads import yield_cores_when_crowded
from sortal.persistence.checkpoints import Checkpoint

Batch = TypeVar("Batch")
Network = TypeVar("Network", bound=nn.Module)

CHECK_EVERY = 20  # steps; reading a loss makes a GPU wait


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
    """One optimiser step: lower the weighted sum of `terms` by moving `parameters` alone.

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
    """The device and randomness of one fit. It never touches a global generator or setting.

    Under torchrun all workers train together, unless this one is to work `alone`.
    """

    def __init__(
        self,
        random_state: Any = 0,
        device: str = "auto",
        verbose: bool = False,
        checkpoint: Checkpoint | None = None,
        alone: bool = False,
    ) -> None:
        yield_cores_when_crowded()
        self.device, self.checkpoint = choose_device(device), checkpoint
        self.group = None if alone else torchrun.find_group(self.device)
        self.verbose = verbose and (self.group is None or self.group.rank == 0)
        seed = _seed(random_state)
        if self.group and random_state is None:
            (seed,) = self.group.highest(seed)
        if checkpoint:
            seed = checkpoint.facts.setdefault("seed", seed)
        self.rng = np.random.default_rng(seed)
        self.generator = torch.Generator(self.device).manual_seed(seed)
        self._networks = nn.ModuleList()  # whose buffers a checkpoint holds
        self._kept: list[Tensor] = []  # and the other tensors that it holds
        self._digest = hashlib.sha256(str(seed).encode())  # of all that is learned from
        self._is_digesting = bool(checkpoint or self.group)

    def tensor(self, array: NDArray[Any]) -> Tensor:
        """Put an array on the training device."""
        tensor = as_tensor(array)
        if self._is_digesting:
            self._digest.update(tensor.numpy().data)
        return tensor.to(self.device)

    def start(self, network: Network) -> Network:
        """Put a new network on the training device and draw its first weights."""
        self._networks.append(network.to(self.device))
        initialise(network, self.generator)
        return network

    def keep(self, tensor: Tensor) -> Tensor:
        """Let checkpoints hold a tensor that training changes in place."""
        self._kept.append(tensor)
        return tensor

    def batches(self, n_rows: int, size: int) -> Iterator[Tensor]:
        """Return row numbers without end, shuffled on each pass, in batches of one size."""
        size, order = min(size, n_rows), self.keep(torch.arange(n_rows, device=self.device))
        n_used = self.keep(torch.tensor(n_rows))

        def draw(_: int) -> Tensor:
            if (start := int(n_used)) + size > n_rows:
                torch.randperm(n_rows, generator=self.generator, out=order)
                start = 0
            n_used.fill_(start + size)
            return order[start : start + size].clone()

        return map(draw, itertools.count())

    def gather(self, parts: Sequence[Callable[[], NDArray[Any]]], label: str) -> NDArray[Any]:
        """Join the arrays that these calls return. A checkpoint spares the calls that are done."""
        facts, arrays = self._begin_stage()
        first, done = facts.get("n_done", 0), list(arrays.values())
        for number in self._count(first, len(parts), label, unit="part", delay=1):
            done.append(parts[number]())
            if self.checkpoint and (self.checkpoint.is_due() or number == len(parts) - 1):
                self.checkpoint.write({"n_done": number + 1}, {"done": np.concatenate(done)})
        return np.concatenate(done)

    def train(
        self,
        updates: Sequence[Update[Batch]],
        batches: Iterator[Batch],
        n_steps: int,
        label: str,
        *,
        watch: Callable[[int], None] = lambda done: None,
    ) -> None:
        """Apply each update in turn, `n_steps` times over, telling `watch` how many are done.

        A checkpoint holds the parameters, the optimisers, the randomness, the buffers of started
        networks, and tensors given to `keep`. If the terms and the batches depend on nothing else,
        a resumed fit ends as an unbroken one.
        """
        optimisers = [_Optimiser(one.parameters, one.optimiser, self.group) for one in updates]
        precision = torch.autocast(self.device.type, torch.bfloat16, uses_bfloat16(self.device))
        state = [*self._kept, *self._networks.buffers()]
        state += [tensor for optimiser in optimisers for tensor in optimiser.state()]
        bar = self._count(self._resume(state), n_steps, label, unit="step")
        was_digesting, self._is_digesting = self._is_digesting, False  # batches are not counted
        with bar, torch.inference_mode(False), torch.enable_grad():
            for step in bar:
                latest: dict[str, Tensor] = {}
                progress = (step + 0.5) / n_steps
                for update, optimiser in zip(updates, optimisers, strict=True):
                    for _ in range(update.repeats):
                        batch = next(batches)
                        with precision, torchrun.dividing(self.group):
                            terms = update.terms(batch)
                        optimiser.step(update.total(terms, progress), progress)
                        latest.update(terms)
                watch(step + 1)
                if (is_last := step == n_steps - 1) or step % CHECK_EVERY == 0:
                    bar.set_postfix(_finite_values(latest, step), refresh=False)
                    if self.checkpoint and (is_last or self.checkpoint.is_due()):
                        self._save(self.checkpoint, step + 1, state)
        self._is_digesting = was_digesting

    def _count(self, first: int, stop: int, label: str, **style: Any) -> Any:
        quiet = not self.verbose
        return tqdm(range(first, stop), label, stop, False, disable=quiet, initial=first, **style)

    def _begin_stage(self) -> tuple[State, dict[str, NDArray[Any]]]:
        digest = self._digest.hexdigest()
        return self.checkpoint.begin_stage(digest) if self.checkpoint else ({}, {})

    def _save(self, checkpoint: Checkpoint, n_done: int, state: Sequence[Tensor]) -> None:
        tensors = enumerate([self.generator.get_state(), *state])
        arrays = {str(place): tensor.cpu().numpy() for place, tensor in tensors}
        checkpoint.write({"n_done": n_done, "rng": self.rng.bit_generator.state}, arrays)

    def _resume(self, state: Sequence[Tensor]) -> int:
        """Put back, in place, what `_save` was given, and return the number of steps done."""
        facts, arrays = self._begin_stage()
        if facts:
            self.rng.bit_generator.state = facts["rng"]
            self.generator.set_state(as_tensor(arrays["0"]))
            for place, tensor in enumerate(state, start=1):
                tensor.copy_(as_tensor(arrays[str(place)]))
        if self.group:
            self.group.agree(
                (self._digest.hexdigest(), facts),
                "have come to different states. Each needs the same seed, the same kind of "
                "processor, and the same checkpoint file.",
            )
        return facts.get("n_done", 0)


class _Optimiser:
    """Adam's state, around torch's fused kernel.

    The `torch.optim.Adam` class would do, but making one imports torch's compiler. That takes
    seconds, which is longer than a small fit. `torch.optim.adam.adam` is its public function.
    """

    def __init__(
        self, parameters: Sequence[Tensor], settings: Adam, group: torchrun.WorkerGroup | None
    ) -> None:
        self.parameters, self.settings, self.group = list(parameters), settings, group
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
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
        if self.group:
            self.group.average(gradients)
        if self.settings.max_norm:
            nn.utils.clip_grad_norm_(self.parameters, self.settings.max_norm, foreach=True)
        with torch.no_grad():
            adam(
                self.parameters,
                gradients,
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
    if name in ("auto", "cuda") and torch.cuda.is_available():
        return torch.device("cuda", torchrun.own_gpu())
    if name == "auto":
        return torch.device("cpu")
    usable = ["cpu", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    if name not in usable:
        raise InputError(
            f"There is no device {name!r} here. Choose from auto, {', '.join(usable)}."
        )
    return torch.device(name)


def uses_bfloat16(device: torch.device) -> bool:
    """Follow `SORTAL_PRECISION`, or else the hardware: emulated bfloat16 is slower than float32."""
    precision = os.environ.get("SORTAL_PRECISION") or "auto"
    if precision not in ("auto", "float32", "bfloat16"):
        raise InputError(f"SORTAL_PRECISION must be auto, float32 or bfloat16; got {precision!r}.")
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def as_tensor(array: NDArray[Any]) -> Tensor:
    """Share an array's memory with torch, copying only a reversed or read-only one."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))
