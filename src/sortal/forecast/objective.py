"""What a TD-VAE minimises, and the importance weights that estimate its likelihood.

For steps t₁ < t₂ a gap Δ apart, with z₂ ~ p_B(· | b₂) and z₁ ~ q_S(· | z₂, b₁, b₂, Δ):

    KL( q_S ‖ p_B(z₁ | b₁) )  +  log p_B(z₂ | b₂) − log p_T(z₂ | z₁, Δ)  −  log p_D(x₂ | z₂)

Neighbours pay all of this. A jump takes z₂ as a fixed target, as in temporal-difference learning:
otherwise beliefs gain by forgetting whatever a long jump cannot foresee. Jumps also pay the CRPS of
their forecasts, which the bound's slack would leave too wide or too narrow.
"""

import torch
from torch import Tensor

from sortal.forecast.codecs import Codec
from sortal.forecast.gaussians import Layered
from sortal.forecast.networks import Dynamics
from sortal.forecast.windows import Batch
from sortal.nn.losses.densities import gaussian_log_density
from sortal.nn.losses.scoring import paired_crps

SHORT = 15  # steps; the scores of shorter jumps count more, being smaller


def terms(
    network: Dynamics, form: Codec, batch: Batch, n_neighbours: int, generator: torch.Generator
) -> dict[str, Tensor]:
    """Return the loss's terms, each a mean over its pairs."""
    summaries, n = network.summarise(batch.inputs).flatten(0, 1), len(batch.earlier)
    both = network.state(summaries.index_select(0, torch.cat([batch.earlier, batch.later])))
    before, after, gaps = both[:n], both[n:], (batch.later - batch.earlier).float()[:, None]
    later = after.sample(generator)
    is_neighbour = torch.arange(n, device=later.device) < n_neighbours
    certainty = after.log_density(later)
    certainty = certainty.where(is_neighbour, certainty.detach())
    target = later.where(is_neighbour[:, None], later.detach())
    smoothed = network.smooth(before, after, target, gaps)
    earlier = smoothed.sample(generator)
    surprise = certainty - network.jump(earlier, gaps).log_density(target)
    costs = smoothed.divergence(before, earlier) + surprise

    near, far = slice(n_neighbours), slice(n_neighbours, len(batch.targets))
    fits = form.log_likelihood(network.emit(later[near]), batch.targets[near])
    losses = {"decoding": -(fits * batch.known[near]).sum(dim=1).mean(), "step": costs[near].mean()}
    if n > n_neighbours:
        losses["jump"] = costs[n_neighbours:].mean()
    if len(batch.targets) > n_neighbours:
        states = network.jump(before[far].sample(generator, 2), gaps[far]).sample(generator)
        one, other = form.realise(network.emit(states), generator)
        scores = paired_crps(one, other, batch.targets[far]) * batch.known[far]
        weights = 1 + SHORT / gaps[far]
        losses["crps"] = (scores * weights).sum() / weights.sum()
    if batch.paces.shape[1]:
        pace = network.pace(earlier.detach(), later.detach(), gaps)
        fits = gaussian_log_density(batch.paces.nan_to_num(), *pace) * ~batch.paces.isnan()
        losses["pace"] = -fits.sum(dim=1).mean()
    return losses


def log_weights(
    network: Dynamics, before: Layered, after: Layered, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """For neighbours: a draw of z₂, and log p_B(z₁)·p_T(z₂ | z₁) / ( q_S(z₁ | z₂)·p_B(z₂) )."""
    later, gaps = after.sample(generator), torch.ones(1)
    smoothed = network.smooth(before, after, later, gaps)
    earlier = smoothed.sample(generator)
    prior = before.log_density(earlier) + network.jump(earlier, gaps).log_density(later)
    return later, prior - smoothed.log_density(earlier) - after.log_density(later)
