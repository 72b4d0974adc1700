"""Causal InfoGAN's latent systems: the prior P, transitions T, the posterior Q, and paths.

Q gives `size` outputs for an observation o, and the decoder takes a state s of that size. Each
kind of system has these methods:

sample          Draw `n` transitions, from the prior or from given `origins`.
log_q           log Q(s | o), from Q's outputs for each o.
likeliest       s*(o), from Q's outputs.
log_transition  log T(s*(o') | s*(o)), from Q's outputs for o and o'.
imbalance       How far the states that Q reads in a batch are from the prior.
path            The states from `start` to `goal`, or None if there is no path.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import logsigmoid

from sortal.nn.losses.densities import gaussian_log_density, standard_divergence
from sortal.nn.losses.information import marginal_divergence
from sortal.nn.networks import Perceptron
from sortal.nn.noise import gumbel, normal, uniform
from sortal.persistence.tags import stored
from sortal.plan.roadmap import shortest_path

MIN_PROBABILITY = 0.1  # of a transition, given that the state changes
TABLE_RATE = 20.0  # a factor on the table's logits, so that they learn as fast as a network's
N_ACTIONS = 8
MIN_COUNT = 20  # changes of state; fewer prove little
FIRST_LOG_SCALE, Q_LOG_SCALE = -1.5, -2.0


class Transitions(NamedTuple):
    """Draws of s ~ P and s' ~ T(·|s), and T's penalties."""

    states: Tensor  # (2, n, size)
    entropy: Tensor  # of T(·|s), on average
    continuity: Tensor


@stored("continuous-system")
class ContinuousSystem(nn.Module):
    """P is uniform on [−1, 1]^size, and T is N(s, diag v(s)). A plan is a straight line."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.settings = size, {"size": size}
        self.spread = Perceptron([size, 64, size], last_gain=0.01)

    def log_scale(self, states: Tensor) -> Tensor:
        return FIRST_LOG_SCALE + self.spread(states).float()

    def sample(self, generator: Generator, n: int, origins: Tensor | None = None) -> Transitions:
        states = uniform(generator, n, self.size) if origins is None else origins
        log_scale = self.log_scale(states)
        later = states + log_scale.exp() * normal(generator, n, self.size)
        entropy = (log_scale + math.log(2 * math.pi * math.e) / 2).sum(dim=1).mean()
        continuity = (4 * log_scale).exp().sum(dim=1).mean()
        return Transitions(torch.stack([states, later]), entropy, continuity)

    def log_q(self, outputs: Tensor, states: Tensor) -> Tensor:
        return gaussian_log_density(states, outputs, outputs.new_tensor(Q_LOG_SCALE)).sum(-1)

    def log_transition(self, before: Tensor, after: Tensor) -> Tensor:
        return gaussian_log_density(after, before, self.log_scale(before)).sum(dim=-1)

    def imbalance(self, outputs: Tensor) -> Tensor:
        log_scale = (3 * outputs.var(dim=0) + 1e-6).log() / 2
        return standard_divergence(math.sqrt(3) * outputs.mean(dim=0), log_scale).sum()

    def likeliest(self, outputs: Tensor) -> Tensor:
        return outputs

    @torch.no_grad()
    def path(self, start: Tensor, goal: Tensor) -> Tensor:
        n_steps = ((goal - start) / self.log_scale((start + goal) / 2).exp()).norm()
        return start.lerp(goal, torch.linspace(0, 1, 2 + min(int(n_steps), 100))[:, None])


class DiscreteSystem(nn.Module):
    """P is uniform over the rows of `codes`. A plan is Dijkstra's on −log T, by likely moves."""

    codes: Tensor
    counts: Tensor  # of real pairs, by their two states

    def __init__(self, codes: Tensor) -> None:
        super().__init__()
        self.size, self.settings = codes.shape[1], {"size": codes.shape[1]}
        self.register_buffer("codes", codes, persistent=False)
        self.register_buffer("counts", torch.ones(len(codes), len(codes)))

    def count_transitions(self, outputs: Tensor) -> None:
        """Given Q's outputs for real pairs, `(2, n, size)`, count those deep within their states.

        A state reaches a little way across a thin wall, so T has a move through it that is nearly
        as likely as finding a key. Q is in doubt about just those observations.
        """
        n = len(self.codes)
        confidences, indices = (outputs @ self.codes.T).softmax(dim=-1).max(dim=-1)
        usual = torch.zeros(n)
        usual.scatter_reduce_(0, indices[0], confidences[0], "mean", include_self=False)
        earlier, later = indices[:, (confidences >= usual[indices] - 0.02).all(dim=0)]
        self.counts = torch.bincount(earlier * n + later, minlength=n * n).view(n, n).float()

    def log_table(self) -> Tensor:
        """log T, with a row for each state that is left."""
        raise NotImplementedError

    def sample(self, generator: Generator, n: int, origins: Tensor | None = None) -> Transitions:
        """The next state is drawn whole, and passes gradients as a Gumbel-softmax would."""
        logs, codes = self.log_table(), self.codes
        table = logs.exp()
        earlier = torch.randint(len(codes), (n,), generator=generator, device=codes.device)
        earlier = earlier if origins is None else self._indices(origins)
        # Plain indexing would add up its gradients in a different order on each run.
        soft = (logs.index_select(0, earlier) + gumbel(generator, n, len(codes))).softmax(dim=1)
        later = codes[soft.argmax(dim=1)] + (soft - soft.detach()) @ codes
        changes = torch.cdist(codes, codes).square()
        entropy, continuity = ((table * cost).sum(dim=1).mean() for cost in (-logs, changes))
        return Transitions(torch.stack([codes[earlier], later]), entropy, continuity)

    def log_q(self, outputs: Tensor, states: Tensor) -> Tensor:
        return (outputs * states.detach()).sum(dim=-1) - (outputs @ self.codes.T).logsumexp(dim=-1)

    def log_transition(self, before: Tensor, after: Tensor) -> Tensor:
        """It is averaged over Q's doubt, so that Q too learns, and ends its states at walls."""
        earlier, later = ((one @ self.codes.T).softmax(dim=-1) for one in (before, after))
        return (earlier @ self.log_table() * later).sum(dim=-1)

    def imbalance(self, outputs: Tensor) -> Tensor:
        return marginal_divergence(outputs @ self.codes.T, outputs.new_tensor(1 / len(self.codes)))

    def likeliest(self, outputs: Tensor) -> Tensor:
        is_unseen = self.counts.sum(dim=0) + self.counts.sum(dim=1) == 0
        logits = (outputs @ self.codes.T).masked_fill(is_unseen, -torch.inf)
        return self.codes[logits.argmax(dim=-1)]

    def path(self, start: Tensor, goal: Tensor) -> Tensor | None:
        changes = self.counts.clone().fill_diagonal_(0)
        is_likely = changes >= MIN_PROBABILITY * changes.sum(dim=1, keepdim=True).clamp(
            min=MIN_COUNT
        )
        costs = np.where(is_likely, 1e-6 - self.log_table().detach(), 0)
        path = shortest_path(costs, *self._indices(torch.stack([start, goal])).tolist())
        return None if path is None else self.codes[path]

    def _indices(self, states: Tensor) -> Tensor:
        return ((2 * states - 1) @ self.codes.T).argmax(dim=1)


@stored("one-hot-system")
class OneHotSystem(DiscreteSystem):
    """`size` states, and a table of transition probabilities."""

    def __init__(self, size: int) -> None:
        super().__init__(torch.eye(size))
        self.logits = nn.Parameter((math.log(size) + 2.0) / TABLE_RATE * torch.eye(size))

    def log_table(self) -> Tensor:
        return (TABLE_RATE * self.logits).log_softmax(dim=1)


@stored("binary-system")
class BinarySystem(DiscreteSystem):
    """`size` bits. The next are independent, given these and a random action."""

    def __init__(self, size: int) -> None:
        super().__init__((torch.arange(2**size)[:, None] >> torch.arange(size) & 1).float())
        self.flips = Perceptron([size, 128, 128, N_ACTIONS * size], gain=2.0)

    def log_table(self) -> Tensor:
        signs = 2 * self.codes - 1
        logits = signs[:, None] * (2 + self.flips(signs).unflatten(1, (N_ACTIONS, -1)))
        given_action = logits @ self.codes.T + logsigmoid(-logits).sum(dim=2, keepdim=True)
        return given_action.logsumexp(dim=1) - math.log(N_ACTIONS)


LatentSystem: TypeAlias = ContinuousSystem | DiscreteSystem
