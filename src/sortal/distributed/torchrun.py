"""Training on several workers, as torchrun starts them.

Every worker holds the same items, and draws the same batch and the same noise. A `divided` network
takes only the worker's own share of the rows, and the outputs of all shares are joined again. So
each loss term sees the whole batch, be it a marginal or a set of negatives, and needs no change.
"""

import atexit
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import wraps
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed
from torch.autograd import Function

from sortal.exceptions import InputError

TIMEOUT = timedelta(days=1)  # the first worker may be encoding items all that time

Owner = TypeVar("Owner")
Value = TypeVar("Value")


@dataclass(frozen=True)
class WorkerGroup:
    """The workers of one fit, as one of them sees it."""

    rank: int
    size: int
    device: torch.device

    def highest(self, *numbers: int) -> list[int]:
        """Return the highest that any worker has of each number."""
        values = torch.tensor(numbers, device=self.device)
        distributed.all_reduce(values, distributed.ReduceOp.MAX)
        return values.tolist()

    def agree(self, facts: object, failure: str) -> None:
        """Stop all workers unless they have the same facts."""
        digest = zlib.crc32(repr(facts).encode())
        if sum(self.highest(digest, -digest)):
            raise InputError(
                f"The workers {failure} To let each fit by itself, call "
                "sortal.share_training(False)."
            )

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Put the mean over all workers in the place of each tensor."""
        means = _all_reduce(torch.cat([tensor.flatten() for tensor in tensors])) / self.size
        for tensor, mean in zip(tensors, means.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(mean.view(tensor.shape))


@dataclass(frozen=True)
class Share:
    """One worker's rows of a batch of `n_rows`."""

    group: WorkerGroup
    n_rows: int

    @property
    def rows(self) -> slice:
        rank, size = self.group.rank, self.group.size
        return slice(self.n_rows * rank // size, self.n_rows * (rank + 1) // size)

    def join(self, own: Tensor) -> Tensor:
        """Return the rows of all workers. A sum of padded shares lets their sizes differ."""
        whole = own.new_zeros(self.n_rows, *own.shape[1:])
        whole[self.rows] = own
        return _all_reduce(whole)


_is_enabled: ContextVar[bool | None] = ContextVar("is_enabled", default=None)
_group: ContextVar[WorkerGroup | None] = ContextVar("group", default=None)  # while a loss is made
_share: ContextVar[Share | None] = ContextVar("share", default=None)  # within a divided network


def share_training(enabled: bool | None = True) -> None:
    """Say whether the workers that torchrun started train each later fit together.

    Workers that share a fit must all be given the same items and settings. Each then takes a part
    of every batch, and all end with the same model. Without torchrun this has no effect.

    Parameters
    ----------
    enabled : bool or None, default=True
        True shares each fit, and False lets each worker fit by itself. None restores the state
        before any call: fits are shared unless the program has set up `torch.distributed` itself.
        Such a program may well fit on one worker alone, which would wait for the others for ever.

    Examples
    --------
    >>> share_training(False)  # each worker may now try settings of its own
    >>> share_training(None)
    """
    _is_enabled.set(enabled)


def is_first() -> bool:
    """Whether this is the first worker, or the only process."""
    return int(os.environ.get("RANK", 0)) == 0 or not _is_launched()


def own_gpu() -> int:
    """The number of this worker's GPU."""
    if _is_launched():
        return int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count()
    return torch.cuda.current_device()


def find_group(device: torch.device) -> WorkerGroup | None:
    """Return the workers that share a fit, if there are several."""
    is_set_up = distributed.is_available() and distributed.is_initialized()
    if _is_enabled.get() is False or not (_is_enabled.get() if is_set_up else _is_launched()):
        return None
    if not is_set_up:
        # NCCL needs a GPU for each worker.
        n_here = int(os.environ["LOCAL_WORLD_SIZE"])
        has_gpus = distributed.is_nccl_available() and n_here <= torch.cuda.device_count()
        distributed.init_process_group("cpu:gloo,cuda:nccl" if has_gpus else "gloo", None, TIMEOUT)
        atexit.register(distributed.destroy_process_group)
        share_training()
    return WorkerGroup(distributed.get_rank(), distributed.get_world_size(), device)


def first_then_others(group: WorkerGroup | None, work: Callable[[], Value]) -> Value:
    """Let the first worker go ahead, so that the others find its downloads and its cache."""
    if group and group.rank > 0:
        group.highest(0)
    try:
        return work()
    finally:
        if group and group.rank == 0:
            group.highest(0)


@contextmanager
def _setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def dividing(group: WorkerGroup | None) -> Any:
    """Return the context in which `divided` networks divide their batches."""
    return _setting(_group, group)


def divided(forward: Callable[[Owner, Tensor], Tensor]) -> Callable[[Owner, Tensor], Tensor]:
    """Mark a network's method whose rows bear on each other by batch norm at most."""

    @wraps(forward)
    def method(network: Owner, batch: Tensor) -> Tensor:
        group = _group.get()
        if group is None or _share.get() or len(batch) < group.size:
            return forward(network, batch)
        with _setting(_share, share := Share(group, len(batch))):
            return _Gather.apply(forward(network, _Scatter.apply(batch, share)), share)

    return method


def own_share() -> Share | None:
    """Return the share that a divided network is working on, if any."""
    return _share.get()


def total(tensor: Tensor) -> Tensor:
    """Return the sum over all workers, with a gradient."""
    return _AllReduce.apply(tensor)


# Outside a divided network, all workers have the same, whole gradients. Inside, each has its own
# rows' part, times the number of workers. So for any parameter, the mean over workers is right.
class _Scatter(Function):
    @staticmethod
    def forward(context: Any, whole: Tensor, share: Share) -> Tensor:
        context.share = share
        return whole[share.rows].clone()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.share.join(gradients[0] / context.share.group.size), None


class _Gather(Function):
    @staticmethod
    def forward(context: Any, own: Tensor, share: Share) -> Tensor:
        context.share = share
        return share.join(own)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return gradients[0][context.share.rows] * context.share.group.size, None


class _AllReduce(Function):
    @staticmethod
    def forward(context: Any, own: Tensor) -> Tensor:
        return _all_reduce(own.clone())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _all_reduce(gradients[0].contiguous().clone())


def _all_reduce(tensor: Tensor) -> Tensor:
    distributed.all_reduce(tensor)
    return tensor


def _is_launched() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1
