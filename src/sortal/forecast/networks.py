"""The networks of a TD-VAE: beliefs b, states z, and the distributions between them."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad, silu, softplus

from sortal.distributed.torchrun import divided
from sortal.nn.losses.densities import gaussian_divergence, gaussian_log_density
from sortal.nn.networks import LSTM, Dense
from sortal.nn.noise import normal
from sortal.persistence.tags import stored

LINK_UNITS = 32  # through which the lower layer of a state depends on the upper
MIN_LOG_SCALE, MAX_LOG_SCALE = -6.0, 1.0
GAP_FEATURES = 13
FEW_INPUTS = 32  # more than this pass through a layer before the LSTM
LARGEST_INPUT = 30.0  # standard deviations
DETUNING = 0.1  # radians a step, for each unit by which a state changes a frequency


class SkipPerceptron(nn.Module):
    """A perceptron with a skip connection, for linear laws. It answers in float32."""

    def __init__(self, n_inputs: int, widths: list[int], n_outputs: int, gain: float) -> None:
        super().__init__()
        self.hidden = nn.Sequential()
        for sizes in pairwise([n_inputs, *widths]):
            self.hidden.extend([Dense(*sizes, gain=1.5), nn.SiLU()])
        self.last = Dense(widths[-1] + n_inputs, n_outputs, gain)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.hidden(inputs)
        return self.last(torch.cat([hidden, inputs.to(hidden.dtype)], dim=-1)).float()


def soft_clamp(log_scale: Tensor) -> Tensor:
    """Keep a log-scale softly within the range that values of about unit size need."""
    span = MAX_LOG_SCALE - MIN_LOG_SCALE
    return MIN_LOG_SCALE + softplus(span - softplus(MAX_LOG_SCALE - log_scale))


@dataclass(frozen=True)
class StateDistribution:
    """A diagonal Gaussian for each row. With two layers, the lower half depends on the upper."""

    mean: Tensor
    log_scale: Tensor
    link: Tensor
    head: "GaussianHead"

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.mean[rows], self.log_scale[rows], self.link[rows], self.head)

    def given(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and log-scale of each value, given the upper layer of `states`."""
        if not self.link.shape[-1]:
            return self.mean, soft_clamp(self.log_scale)
        half = states.shape[-1] // 2
        lower = self.head.to_lower(silu(self.link + self.head.from_upper(states[..., :half])))
        shift, stretch = pad(lower.unflatten(-1, (2, half)), (half, 0)).unbind(-2)
        return self.mean + shift, soft_clamp(self.log_scale + stretch)

    def sample(self, generator: torch.Generator, *shape: int) -> Tensor:
        """Return `(*shape, rows, size)` draws, the upper layer first."""
        noise = normal(generator, *shape, *self.mean.shape)
        mean, log_scale = self.given(self.mean + soft_clamp(self.log_scale).exp() * noise)
        return mean + log_scale.exp() * noise

    def log_density(self, states: Tensor) -> Tensor:
        return gaussian_log_density(states, *self.given(states)).sum(dim=-1)

    def divergence(self, other: Self, states: Tensor) -> Tensor:
        """KL(self ‖ other), summed over layers, the lower given the upper of the draws `states`."""
        return gaussian_divergence(*self.given(states), *other.given(states)).sum(dim=-1)


class GaussianHead(nn.Module):
    """Any inputs → a distribution over states."""

    def __init__(self, n_inputs: int, width: int, size: int, n_layers: int, gain: float) -> None:
        super().__init__()
        self.sizes = [size, size, LINK_UNITS * (n_layers - 1)]
        self.body = SkipPerceptron(n_inputs, [width, width], sum(self.sizes), gain)
        if n_layers == 2:
            self.from_upper = Dense(size // 2, LINK_UNITS, gain=1.0)
            self.to_lower = Dense(LINK_UNITS, size, gain=0.01)

    def forward(self, *inputs: Tensor) -> StateDistribution:
        mean, log_scale, link = self.body(torch.cat(inputs, dim=-1)).split(self.sizes, dim=-1)
        return StateDistribution(mean, log_scale, link, self)


@stored("tdvae-network")
class TDVAENetwork(nn.Module):
    """Beliefs by an LSTM, and p_B(z | b), p_T(z₂ | z₁, Δ), q_S(z₁ | z₂, b₁, b₂, Δ) and p_D(x | z).

    A jump rotates each pair of the state's values by Δ times a frequency that depends on the state,
    damps it, and adds a perceptron's output. Rotation is exact at any Δ for oscillations and steady
    motion, which a perceptron alone would have to learn gap by gap.
    """

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        n_noises: int,
        n_levels: int,
        belief_size: int,
        state_size: int,
        width: int,
        n_layers: int,
        max_gap: int,
    ) -> None:
        super().__init__()
        self.settings = {"n_inputs": n_inputs, "n_outputs": n_outputs, "n_noises": n_noises}
        self.settings |= {"belief_size": belief_size, "state_size": state_size, "width": width}
        self.settings |= {"n_levels": n_levels, "n_layers": n_layers, "max_gap": max_gap}
        self.max_gap, n_pairs, is_wide = max_gap, state_size // 2, n_inputs > FEW_INPUTS
        n_features = belief_size if is_wide else 2 * n_inputs
        layers = [Dense(2 * n_inputs, n_features, 2.0), nn.SiLU()] if is_wide else []
        self.encoder = nn.Sequential(*layers)
        self.lstm = LSTM(n_features, belief_size, span=max_gap)
        sizes, n_jump_inputs = (width, state_size, n_layers), 2 * state_size + GAP_FEATURES
        self.belief = GaussianHead(belief_size + n_features, *sizes, gain=0.5)
        self.transition = GaussianHead(n_jump_inputs, *sizes, gain=0.1)
        self.smoothing = GaussianHead(6 * state_size + GAP_FEATURES, *sizes, gain=0.1)
        self.frequencies = nn.Parameter(torch.logspace(-1.7, 0, n_pairs))
        self.log_damping = nn.Parameter(torch.full((n_pairs,), -4.0))
        self.detuning = SkipPerceptron(state_size, [64], n_pairs, gain=0.02)
        self.decoder = SkipPerceptron(state_size, [width] * (1 + is_wide), n_outputs, gain=0.3)
        self.log_noises = nn.Parameter(torch.full((n_noises,), -2.0))
        if n_levels:
            self.residual_head = SkipPerceptron(n_jump_inputs, [32], 2 * n_levels, gain=0.02)

    @torch.no_grad()
    def initialise_frequencies(self, inputs: Tensor) -> None:
        """Spread the frequencies over the spectrum of `inputs`: training moves them little."""
        length, n = inputs.shape[1], len(self.frequencies)
        taper = torch.hann_window(length + 1, device=inputs.device)[1:, None]
        spectra = torch.fft.rfft(taper * inputs.nan_to_num(), 2 * length, dim=1)
        amplitudes = spectra.abs().square().mean(dim=(0, 2)).sqrt().cumsum(0)
        shares = (torch.arange(n, device=inputs.device) + 0.5) / n
        bins = torch.searchsorted(amplitudes, shares * amplitudes[-1])
        self.frequencies.copy_(bins * math.pi / length)

    def believe(
        self, inputs: Tensor, memory: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Read `(n, t, n_inputs)`, NaN where missing. Return each step's summary, and the memory.

        A summary is the belief, followed by the step's own features.
        """
        known = inputs.nan_to_num().clamp(-LARGEST_INPUT, LARGEST_INPUT)
        features = self.encoder(torch.cat([known, inputs.isnan()], dim=2))
        # On a CPU, the LSTM chooses its kernel by its input's type, before autocast changes that.
        is_mixed = torch.is_autocast_enabled("cpu")
        features = features.to(torch.get_autocast_dtype("cpu") if is_mixed else torch.float32)
        # CUDA's autocast gives cuDNN float16 even when asked for bfloat16. Small gradients would
        # then underflow, as the loss is not scaled.
        with torch.autocast("cuda", enabled=False):
            beliefs, memory = self.lstm(features, memory)
        return torch.cat([beliefs, features.to(beliefs.dtype)], dim=2), memory

    @divided
    def summarise(self, inputs: Tensor) -> Tensor:
        """The summaries alone, for training."""
        return self.believe(inputs)[0]

    def state(self, summaries: Tensor) -> StateDistribution:
        """p_B(z | b)."""
        states = self.belief(summaries)
        return replace(states, log_scale=states.log_scale - 1)

    def jump(self, states: Tensor, gaps: Tensor) -> StateDistribution:
        """p_T(z₂ | z₁, Δ). `gaps` is a column, or one number for all rows."""
        angles, damping = self._angles(states, gaps), (-self.log_damping.exp() * gaps).exp()
        rotated = _rotate(states, angles, damping)
        change = self.transition(states, rotated, self._gap_features(gaps, states))
        usual = self._log_gap(gaps) - 1.5
        return replace(change, mean=rotated + change.mean, log_scale=usual + change.log_scale)

    def smooth(
        self, before: StateDistribution, after: StateDistribution, states: Tensor, gaps: Tensor
    ) -> StateDistribution:
        """q_S(z₁ | z₂, b₁, b₂, Δ). Like a Kalman smoother, it moves p_B(z₁) to z₂ rotated back."""
        back = _rotate(states, -self._angles(before.mean, gaps), 1.0)
        beliefs = before.mean, before.log_scale, after.mean.detach(), after.log_scale.detach()
        change = self.smoothing(back, states, *beliefs, self._gap_features(gaps, states))
        logit = change.log_scale + 1 - 4 * self._log_gap(gaps)  # of the smoother's gain
        mean = before.mean.lerp(back, logit.sigmoid())
        mean = mean + change.mean * before.log_scale.detach().clamp(max=0).exp()
        return replace(change, mean=mean, log_scale=before.log_scale + logsigmoid(-logit) / 2)

    def emit(self, states: Tensor) -> Tensor:
        """p_D(x | z): the decoder's outputs, followed by the log-scale of any noise on each.

        Noise that depended on the state would pass off whatever is hard to learn as chance.
        """
        return torch.cat([self.decoder(states), self.log_noises.expand(*states.shape[:-1], -1)], -1)

    def mean_residual(self, earlier: Tensor, later: Tensor, gaps: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and log-scale of the average residual of the steps jumped over. See `levels`."""
        inputs = torch.cat([earlier, later, self._gap_features(gaps, later)], dim=-1)
        mean, log_scale = self.residual_head(inputs).chunk(2, dim=-1)
        return mean, soft_clamp(log_scale - 0.5)

    def _angles(self, states: Tensor, gaps: Tensor) -> Tensor:
        return gaps * (self.frequencies + DETUNING * self.detuning(states))

    def _log_gap(self, gaps: Tensor) -> Tensor:
        """Gaps on a logarithmic scale from 0 to about 1."""
        return gaps.log() / math.log1p(self.max_gap)

    def _gap_features(self, gaps: Tensor, like: Tensor) -> Tensor:
        """Five radial basis functions, a flag for each gap up to 5, and three smooth functions."""
        log_gap, five = self._log_gap(gaps), torch.arange(5, device=gaps.device)
        radial, is_short = (-(4 * log_gap - five).square()).exp(), gaps == five + 1
        features = torch.cat([radial, is_short, 2 * log_gap - 1, gaps / self.max_gap, 1 / gaps], -1)
        return features.expand(*like.shape[:-1], -1)


def _rotate(states: Tensor, angles: Tensor, factors: Tensor | float) -> Tensor:
    x, y = states.unflatten(-1, (-1, 2)).unbind(-1)
    cos, sin = factors * angles.cos(), factors * angles.sin()
    return torch.stack([x * cos - y * sin, x * sin + y * cos], dim=-1).flatten(-2)
