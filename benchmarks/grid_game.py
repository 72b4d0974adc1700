"""TD-VAE's bound against those of simpler encoders: python benchmarks/grid_game.py

All three share the belief network, transition, decoder, optimiser and number of steps, and decode
about as many frames in each. The bound is on each frame after the first of a new game.
"""

from dataclasses import replace
from itertools import repeat

import numpy as np
import torch
from common import arguments, print_table, timed

from sortal import TDVAE, datasets
from sortal.forecast.codecs import FrameCodec
from sortal.forecast.networks import GaussianHead
from sortal.forecast.training import TDVAEConfig, build_network, build_update
from sortal.forecast.windows import Windows
from sortal.nn.training import Trainer

N_STEPS, ONE = 1500, torch.ones(1)


def mean_field(network, filtering_head, summaries, generator):
    """q(z_t | b_t). Return the states, time first, and their log-densities."""
    posterior = network.state(summaries)
    states = posterior.sample(generator)
    return states, posterior.log_density(states)


def filtering(network, filtering_head, summaries, generator):
    """q(z_t | z_{t−1}, b_t)."""
    draws = [mean_field(network, filtering_head, summaries[0], generator)]
    for summary in summaries[1:]:
        posterior = filtering_head(draws[-1][0], summary)
        states = posterior.sample(generator)
        draws.append((states, posterior.log_density(states)))
    return map(torch.stack, zip(*draws, strict=True))


def baseline(encode, training, test, seed):
    trainer, recordings = Trainer(seed, "cpu"), TDVAE().read(training, fitting=True)
    codec = FrameCodec.fit(recordings, trainer.rng)
    windows = Windows.encode(recordings, codec, None, 1)
    config = replace(TDVAEConfig.suiting(windows), n_steps=N_STEPS)
    network, size = build_network(windows, config, trainer), config.state_size
    head = GaussianHead(size + 2 * config.belief_size, config.width, size, 2, gain=0.5)
    parts = torch.nn.ModuleList([network, trainer.start(head)])

    def prepare(games):
        steps = np.vstack(games)
        inputs = codec.encode(steps, np.ones(len(steps), bool))
        arrays = inputs, codec.targets(steps, inputs)[0]
        return [trainer.tensor(array).unflatten(0, games.shape[:2]) for array in arrays]

    def terms(batch):
        inputs, targets = batch
        summaries = network.believe(inputs)[0].transpose(0, 1).float()
        states, log_posterior = encode(network, head, summaries, trainer.generator)
        fits = codec.log_likelihood(network.emit(states[1:]), targets.transpose(0, 1)[1:])
        log_ratio = log_posterior[1:] - network.jump(states[:-1], ONE).log_density(states[1:])
        return {"decoding": -fits.mean(), "step": log_ratio.mean()}

    n_games = round(config.batch.n_adjacent / (training.shape[1] - 1))
    batches = (prepare(trainer.rng.choice(training, n_games)) for _ in repeat(None))
    trainer.train([build_update(parts, terms, config)], batches, N_STEPS, "")
    with torch.no_grad():
        return float(sum(terms(prepare(test)).values()))


def tdvae(training, test, seed):
    model = TDVAE(max_gap=1, n_steps=N_STEPS, random_state=seed).fit(training)
    return -model.score(test, n_draws=1)


if __name__ == "__main__":
    parser = arguments(__doc__, needs_data=False)
    parser.set_defaults(seeds=1)
    seeds = range(parser.parse_args().seeds)
    games = np.split(datasets.grid_game(5500)[0], [5000])
    methods = {
        "TD-VAE": (tdvae, *games),
        "filtering": (baseline, filtering, *games),
        "mean-field": (baseline, mean_field, *games),
    }
    means = (np.mean([timed(*call, seed) for seed in seeds], axis=0) for call in methods.values())
    rows = ([name, f"{cost:.2f}", s] for name, (cost, s) in zip(methods, means, strict=True))
    print_table(["Encoder", "Negative bound, nats a frame", "Fit, s"], rows)
