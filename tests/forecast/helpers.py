"""Small inputs and networks for the tests of a TD-VAE's parts."""

import numpy as np

from sortal import TDVAE
from sortal.forecast.codecs import VectorCodec
from sortal.forecast.networks import TDVAENetwork
from sortal.forecast.windows import Windows
from sortal.nn.training import Trainer

NOISE = np.random.default_rng(0).normal(size=6000)
STEPS = np.arange(len(NOISE))


def windows_over(runs, season="auto", max_gap=None):
    recordings = TDVAE().read(runs, fitting=True)
    codec = VectorCodec.fit(recordings, np.random.default_rng(0))
    return Windows.encode(recordings, codec, season, max_gap)


def small_network(n_layers=2):
    network = Trainer(0, "cpu").start(TDVAENetwork(1, 1, 1, 0, 8, 4, 8, n_layers, 10))
    for head in (network.belief, network.transition, network.smoothing)[: 3 * (n_layers - 1)]:
        head.to_lower.weight.data *= 10  # so that the layers matter to each other
    return network
