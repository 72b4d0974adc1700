"""A fitted state-space model: it filters recordings, draws their futures, and scores them."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm.auto import tqdm

from sortal._utils.chunks import chunk_size, slices
from sortal._utils.types import Floats, Ints
from sortal.forecast.codecs import Codec
from sortal.forecast.levels import Levels
from sortal.forecast.networks import TDVAENetwork
from sortal.nn.noise import normal
from sortal.nn.training import as_tensor
from sortal.persistence.tags import stored
from sortal.preprocessing.sequences.data import SequenceData


@dataclass(frozen=True)
class Belief:
    """All that a `TDVAE` keeps of the steps so far, with a row for each run.

    `TDVAE.believe` and `TDVAE.update` return one, and `forecast` and `rollout` take it.

    Attributes
    ----------
    vectors : ndarray of shape (n_runs, belief_size)
        The beliefs, as `TDVAE.transform` gives them. The other fields are internal.
    """

    vectors: Floats
    cells: Floats  # the rest of the LSTM's memory
    levels: Floats  # of the next steps
    summaries: Floats  # of the last step with a value, or else the first
    n_missed: Ints  # since that step; −1 before any

    def __len__(self) -> int:
        return len(self.cells)


@stored("state-space-model")
@dataclass(frozen=True)
class StateSpaceModel:
    """The networks, and the transforms between their numbers and the user's."""

    codec: Codec
    levels: Levels
    network: TDVAENetwork

    def believe(self, recordings: SequenceData, earlier: Belief | None = None) -> Belief:
        """Return the belief after each run's last step."""
        belief = self._start(len(recordings)) if earlier is None else deepcopy(earlier)
        for _ in self._filter(recordings, belief):
            pass
        return belief

    def beliefs(self, recordings: SequenceData) -> Floats:
        """Return the belief after every step."""
        size = self.network.lstm.hidden_size
        vectors = np.empty((len(recordings.steps), size), np.float32)
        for steps, _, summaries in self._filter(recordings, self._start(len(recordings))):
            vectors[steps] = summaries[..., :size]
        return vectors

    @torch.no_grad()
    def sample(
        self,
        belief: Belief,
        chains: Sequence[Ints],
        n_samples: int,
        generator: torch.Generator,
        verbose: bool,
    ) -> Iterator[NDArray[Any]]:
        """Follow each chain of gaps. Yield `(n_samples, runs, gaps, ...)`, a few runs at a time."""
        chunks = slices(len(belief), max(1, self._chunk_rows // n_samples))
        for runs in tqdm(chunks, "Forecasting", leave=False, disable=not verbose, delay=1):
            now, paths = self.network.state(as_tensor(belief.summaries[runs])), []
            for gaps in chains:
                states = now.sample(generator, n_samples)
                states = self._skip_missing(states, belief.n_missed[runs], generator)
                paths.append(self._chain(states, gaps, belief.levels[runs], generator))
            yield np.moveaxis(np.concatenate(paths), 0, 2)

    @torch.no_grad()
    def log_likelihoods(
        self, recordings: SequenceData, n_draws: int, generator: torch.Generator
    ) -> Floats:
        """Estimate log p(x_t | the steps before) for each later step that has a value.

        The importance weight of a draw is p_B(z₁)·p_T(z₂ | z₁)·p_D(x | z₂) / q_S(z₁ | z₂)·p_B(z₂).
        """
        network, codec, scores = self.network, self.codec, [np.empty(0)]
        past, gap = torch.empty(0), torch.ones(1)
        for steps, inputs, summaries in self._filter(recordings, self._start(len(recordings))):
            if steps[0, 0] not in recordings.starts:  # a long run goes on
                summaries = torch.cat([past[:, -1:], summaries], dim=1)
            past, n_pairs = summaries, summaries.shape[1] - 1
            if not n_pairs:
                continue
            given = recordings.steps[steps[:, -n_pairs:].ravel()]
            targets, known = codec.targets(given, inputs[:, -n_pairs:].reshape(len(given), -1))
            before, after = (network.state(s.flatten(0, 1)) for s in (past[:, :-1], past[:, 1:]))
            weights = []
            for _ in range(n_draws):
                later = after.sample(generator)
                smoothed = network.smooth(before, after, later, gap)
                earlier = smoothed.sample(generator)
                prior = before.log_density(earlier) + network.jump(earlier, gap).log_density(later)
                proposal = smoothed.log_density(earlier) + after.log_density(later)
                fits = codec.log_likelihood(network.emit(later), as_tensor(targets))
                weights.append(prior - proposal + (fits * as_tensor(known)).sum(dim=1))
            factors = codec.log_jacobian(given)
            factors[:, self.levels.columns] -= np.log(self.levels.spreads)
            estimates = torch.stack(weights).logsumexp(dim=0).numpy() - math.log(n_draws)
            scores.append((estimates + np.where(known, factors, 0).sum(axis=1))[known.any(axis=1)])
        return np.concatenate(scores)

    @property
    def _chunk_rows(self) -> int:
        return chunk_size(512 + math.prod(self.codec.shape))

    def _start(self, n: int) -> Belief:
        lstm = self.network.lstm
        vectors, cells = np.zeros((2, n, lstm.hidden_size), np.float32)
        summaries = np.zeros((n, lstm.hidden_size + lstm.input_size), np.float32)
        return Belief(vectors, cells, self.levels.start(n), summaries, np.full(n, -1))

    @torch.no_grad()
    def _filter(
        self, recordings: SequenceData, belief: Belief
    ) -> Iterator[tuple[Ints, Floats, Tensor]]:
        """Move `belief` through the recordings, yielding steps with their inputs and summaries."""
        for runs, steps in recordings.pieces(self._chunk_rows):
            flat, coming = steps.ravel(), belief.levels[runs]
            values = self.codec.encode(recordings.steps[flat], recordings.seen[flat])
            inputs, levels = self.levels.track(values.reshape(*steps.shape, -1), coming)
            memory = as_tensor(belief.vectors[None, runs]), as_tensor(belief.cells[None, runs])
            summaries, (vectors, cells) = self.network.believe(as_tensor(inputs), memory)
            belief.vectors[runs], belief.cells[runs] = vectors[0].numpy(), cells[0].numpy()
            belief.levels[runs] = levels[:, steps.shape[1] :]

            is_seen = np.any(~np.isnan(inputs), axis=(2,))
            is_seen[:, 0] |= belief.n_missed[runs] < 0
            moved, back = is_seen.any(axis=1), is_seen[:, ::-1].argmax(axis=1)
            belief.n_missed[runs] = np.where(moved, back, belief.n_missed[runs] + steps.shape[1])
            belief.summaries[runs[moved]] = summaries.numpy()[moved, -1 - back[moved]]
            yield steps, inputs, summaries

    def _skip_missing(self, states: Tensor, n_missed: Ints, generator: torch.Generator) -> Tensor:
        """Jump over the missing steps that end a context. A belief would stay too sure in them."""
        for done in range(0, n_missed.max(), self.network.max_gap):
            gaps = as_tensor(n_missed - done)[:, None].float().clamp(max=self.network.max_gap)
            later = self.network.jump(states, gaps.clamp(min=1)).sample(generator)
            states = later.where(gaps > 0, states)
        return states

    def _chain(
        self, states: Tensor, gaps: Ints, levels: Floats, generator: torch.Generator
    ) -> NDArray[Any]:
        """Return the step after each gap. One beyond the longest trained takes several jumps."""
        network, residuals, means = self.network, [], []
        n_jumps = -(-gaps // network.max_gap)
        jumps = np.concatenate(
            [np.diff(gap * np.arange(n + 1) // n) for gap, n in zip(gaps, n_jumps, strict=True)]
        )
        for jump in torch.from_numpy(jumps).float()[:, None]:
            earlier, states = states, network.jump(states, jump).sample(generator)
            residuals.append(self.codec.sample(network.emit(states), generator).numpy())
            if len(self.levels.columns):
                mean, log_scale = network.mean_residual(earlier, states, jump)
                means.append((mean + log_scale.exp() * normal(generator, *mean.shape)).numpy())
        values = self.levels.restore(np.stack(residuals), np.array(means), jumps, levels)
        asked = values[n_jumps.cumsum() - 1]
        steps = self.codec.decode(asked.reshape(-1, asked.shape[-1]))
        return steps.reshape(*asked.shape[:-1], *self.codec.shape)
