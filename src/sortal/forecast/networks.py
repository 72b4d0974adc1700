"""The networks of a TD-VAE: beliefs b, states z, and the distributions between them."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from sortal.distributed.torchrun import divided
from sortal.forecast.gaussians import GaussianHead, Layered, Shortcut, bounded
from sortal.nn.networks import LSTM, Dense
from sortal.persistence.tags import stored

GAP_FEATURES = 13
FEW_INPUTS = 32  # more than this pass through a layer on their way to the memory
LARGEST_INPUT = 30.0  # standard deviations
TURNING = 0.1  # radians a step, for each unit by which a state changes a frequency


@stored("dynamics")
class Dynamics(nn.Module):
    """Beliefs by an LSTM, and p_B(z | b), p_T(z₂ | z₁, Δ), q_S(z₁ | z₂, b₁, b₂, Δ) and p_D(x | z).

    A jump turns each pair of the state's values by Δ times a frequency that depends on the state,
    damps it, and adds what a perceptron says. Turning is exact at any Δ for oscillations and steady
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
        n_signals = belief_size if is_wide else 2 * n_inputs
        self.senses = nn.Sequential(
            *[Dense(2 * n_inputs, n_signals, 2.0), nn.SiLU()][: 2 * is_wide]
        )
        self.memory = LSTM(n_signals, belief_size, span=max_gap)

        def head(n_given: int, gain: float) -> GaussianHead:
            return GaussianHead(n_given, width, state_size, n_layers, gain)

        self.belief = head(belief_size + n_signals, gain=0.5)
        self.transition = head(2 * state_size + GAP_FEATURES, gain=0.1)
        self.smoothing = head(6 * state_size + GAP_FEATURES, gain=0.1)
        self.frequencies = nn.Parameter(torch.logspace(-1.7, 0, n_pairs))
        self.log_damping = nn.Parameter(torch.full((n_pairs,), -4.0))
        self.detuning = Shortcut(state_size, [64], n_pairs, gain=0.02)
        self.decoder = Shortcut(state_size, [width] * (1 + is_wide), n_outputs, gain=0.3)
        self.log_noises = nn.Parameter(torch.full((n_noises,), -2.0))
        if n_levels:
            self.pacer = Shortcut(2 * state_size + GAP_FEATURES, [32], 2 * n_levels, gain=0.02)

    @torch.no_grad()
    def tune(self, inputs: Tensor) -> None:
        """Spread the frequencies over the spectrum of `inputs`: training finds no far ones."""
        taper = torch.hann_window(inputs.shape[1] + 1, device=inputs.device)[1:, None]
        waves = torch.fft.rfft(taper * inputs.nan_to_num(), 2 * inputs.shape[1], dim=1)
        amplitudes, n = (
            waves.abs().square().mean(dim=(0, 2)).sqrt().cumsum(0),
            len(self.frequencies),
        )
        shares = (torch.arange(n, device=inputs.device) + 0.5) / n
        places = torch.searchsorted(amplitudes, shares * amplitudes[-1])
        self.frequencies.copy_(places * math.pi / inputs.shape[1])

    def believe(
        self, inputs: Tensor, memory: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Read `(n, t, n_inputs)`, NaN where missing. Return each step's summary, and the memory.

        A summary is the belief, followed by the step's own signals.
        """
        known = inputs.nan_to_num().clamp(-LARGEST_INPUT, LARGEST_INPUT)
        signals = self.senses(torch.cat([known, inputs.isnan()], dim=2))
        beliefs, memory = self.memory(signals, memory)
        return torch.cat([beliefs, signals.to(beliefs.dtype)], dim=2), memory

    @divided
    def summarise(self, inputs: Tensor) -> Tensor:
        """The summaries alone, for training."""
        return self.believe(inputs)[0]

    def state(self, summaries: Tensor) -> Layered:
        """p_B(z | b)."""
        states = self.belief(summaries)
        return replace(states, log_scale=states.log_scale - 1)

    def jump(self, states: Tensor, gaps: Tensor) -> Layered:
        """p_T(z₂ | z₁, Δ). `gaps` is a column, or one number for all rows."""
        turned = _turn(states, self._angles(states, gaps), (-self.log_damping.exp() * gaps).exp())
        change = self.transition(states, turned, self._describe(gaps, states))
        usual = self._reach(gaps) - 1.5
        return replace(change, mean=turned + change.mean, log_scale=usual + change.log_scale)

    def smooth(self, before: Layered, after: Layered, states: Tensor, gaps: Tensor) -> Layered:
        """q_S(z₁ | z₂, b₁, b₂, Δ): as a Kalman smoother, it moves p_B(z₁) toward z₂ turned back."""
        back = _turn(states, -self._angles(before.mean, gaps), 1.0)
        beliefs = before.mean, before.log_scale, after.mean.detach(), after.log_scale.detach()
        change = self.smoothing(back, states, *beliefs, self._describe(gaps, states))
        trust = change.log_scale + 1 - 4 * self._reach(gaps)  # the logit of the gain
        mean = before.mean.lerp(back, trust.sigmoid())
        mean = mean + change.mean * before.log_scale.detach().clamp(max=0).exp()
        return replace(change, mean=mean, log_scale=before.log_scale + logsigmoid(-trust) / 2)

    def emit(self, states: Tensor) -> Tensor:
        """p_D(x | z): the decoder's outputs, followed by the log-scale of any noise on each.

        Noise that depended on the state would pass off whatever is hard to learn as chance.
        """
        return torch.cat([self.decoder(states), self.log_noises.expand(*states.shape[:-1], -1)], -1)

    def pace(self, earlier: Tensor, later: Tensor, gaps: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and log-scale of the average miss of the steps jumped over. See `levels`."""
        inputs = torch.cat([earlier, later, self._describe(gaps, later)], dim=-1)
        mean, log_scale = self.pacer(inputs).chunk(2, dim=-1)
        return mean, bounded(log_scale - 0.5)

    def _angles(self, states: Tensor, gaps: Tensor) -> Tensor:
        return gaps * (self.frequencies + TURNING * self.detuning(states))

    def _reach(self, gaps: Tensor) -> Tensor:
        """Gaps on a logarithmic scale from 0 to about 1."""
        return gaps.log() / math.log1p(self.max_gap)

    def _describe(self, gaps: Tensor, like: Tensor) -> Tensor:
        reach, five = self._reach(gaps), torch.arange(5, device=gaps.device)
        bumps, is_short = (-(4 * reach - five).square()).exp(), gaps == five + 1
        features = torch.cat([bumps, is_short, 2 * reach - 1, gaps / self.max_gap, 1 / gaps], -1)
        return features.expand(*like.shape[:-1], -1)


def _turn(states: Tensor, angles: Tensor, factors: Tensor | float) -> Tensor:
    x, y = states.unflatten(-1, (-1, 2)).unbind(-1)
    cos, sin = factors * angles.cos(), factors * angles.sin()
    return torch.stack([x * cos - y * sin, x * sin + y * cos], dim=-1).flatten(-2)
