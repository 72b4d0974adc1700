"""Each way to stabilise a GAN has its defining property."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sortal import GAN, InfoGAN
from sortal.generate.columns import ColumnCodec
from sortal.generate.elastic import ElasticGame
from sortal.generate.game import ROWS, Game, ParameterAverage, Techniques
from sortal.generate.latents import Latents
from sortal.nn.generative import Backbone, Decoder
from sortal.nn.losses.adversarial import logistic
from sortal.nn.stabilisers import MinibatchDiscrimination, VirtualBatchNorm, add_spectral_norm
from sortal.nn.training import Trainer
from tests.helpers import draw_shapes

POINTS = np.random.default_rng(0).normal(size=(200, 2))
CODEC = ColumnCodec.fit(POINTS, np.zeros(2, bool))
BATCH = np.arange(200), torch.from_numpy(CODEC.encode(POINTS))


def draw(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def largest_singular_values(network):
    weights = [layer.weight for layer in network.modules() if hasattr(layer, "gain")]
    return [torch.linalg.matrix_norm(weight.flatten(1), 2).item() for weight in weights]


def test_a_normalised_layer_has_a_largest_singular_value_of_1():
    backbone = Trainer(device="cpu").start(Backbone((3, 16, 16), [20]))
    add_spectral_norm(backbone)
    with torch.no_grad():
        backbone.dense[0].parametrizations.weight.original[3] += 5
        for _ in range(200):
            backbone(draw(1, 3, 16, 16))
    assert largest_singular_values(backbone) == pytest.approx([1, 1], abs=0.01)


@pytest.mark.parametrize(("items", "is_on"), [(draw_shapes(40, (8, 8))[0], True), (POINTS, False)])
def test_spectral_normalisation_is_the_default_for_images_alone(items, is_on):
    values = largest_singular_values(InfoGAN(2, n_steps=30, batch_size=16).fit(items).q_.backbone)
    assert (values == pytest.approx([1, 1], abs=0.05)) == is_on


def test_minibatch_discrimination_is_its_formula_and_sees_a_collapsed_batch():
    layer, features = Trainer(device="cpu").start(MinibatchDiscrimination(6, 4, 3)), draw(5, 6)
    m = layer.project(features).view(5, 4, 3)
    slow = [
        sum((m[i] - m[j]).abs().sum(1).neg().exp() for j in range(5) if j != i) for i in range(5)
    ]
    torch.testing.assert_close(layer(features), torch.cat([features, torch.stack(slow)], dim=1))
    torch.testing.assert_close(layer(features[[0] * 5])[:, 6:], torch.full((5, 4), 4.0))


@pytest.mark.parametrize("shape", [(9, 3), (9, 3, 4, 5)])
def test_virtual_batch_norm_is_batch_norm_over_the_reference_and_one_item(shape):
    batch = 3 * draw(*shape) + 1
    result = VirtualBatchNorm(3, n_reference=6)(batch)
    for rows, own in [([*range(6)], 0), ([*range(6), 6], 6), ([*range(6), 8], 8)]:
        plain = torch.nn.functional.batch_norm(batch[rows], None, None, training=True)
        torch.testing.assert_close(result[own], plain[rows.index(own)])


@pytest.mark.parametrize("is_virtual", [True, False])
def test_only_under_virtual_batch_norm_is_an_item_free_of_its_batch(is_virtual):
    decoder = Trainer(device="cpu").start(Decoder([4, 8], (1, 20, 20), is_virtual))
    decoder.reference += draw(*decoder.reference.shape)
    latents = draw(10, 4)
    assert torch.allclose(decoder(latents)[:3], decoder(latents[:3]), atol=1e-4) == is_virtual


def test_label_smoothing_moves_the_best_score_for_real_items_alone():
    real, fake = (torch.tensor([x], requires_grad=True) for x in (np.log(0.9 / 0.1), -30.0))
    logistic(real, fake, smoothing=0.1).backward()
    assert (real.grad.item(), fake.grad.item()) == pytest.approx((0, 0), abs=1e-6)


def test_historical_averaging_measures_from_the_mean_of_the_past():
    parameter = torch.nn.Parameter(torch.zeros(2))
    history = ParameterAverage([parameter])
    for value in (1.0, 2.0, 6.0):
        parameter.data.fill_(value)
        distance = history()
    assert distance.item() == pytest.approx(2 * (6 - 3) ** 2)


def test_historical_averaging_holds_the_weights_back():
    def weights(**settings):
        return GAN(batch_size=32, **settings).fit(POINTS).decoder_.last.weight

    start = weights(n_steps=1)
    free, held = (weights(n_steps=40, historical_averaging=w) - start for w in (0.0, 1e4))
    assert held.norm() < free.norm() / 2


def test_feature_matching_ignores_the_critics_head_and_is_0_for_equal_means():
    game = Game(CODEC, ROWS, Techniques(False, feature_matching=True), Trainer(device="cpu"))
    game.critic_step(BATCH)
    game.decoder_step(BATCH)["generator"].backward()
    assert game.head[0].weight.grad is None
    assert game.decoder.last.weight.grad.any()
    game.fake = {"fake": BATCH[1].flip(0)}
    assert game.decoder_step(BATCH)["generator"].item() == pytest.approx(0, abs=1e-9)


def elastic_game(regulariser=None, start=()):
    config, start = replace(ROWS, latents=Latents(4, 0, 3, 1)), np.array(start, np.int64)
    techniques = Techniques(False, distortion=1.0, regulariser=regulariser)
    return ElasticGame(CODEC, config, techniques, Trainer(0, "cpu"), start)


def test_codes_follow_the_prior_and_give_it_a_gradient():
    game = elastic_game()
    game.log_prior.data = torch.tensor([0.7, 0.2, 0.1]).log()
    assert game.draw_clusters(20_000).mean(0).tolist() == pytest.approx([0.7, 0.2, 0.1], abs=0.015)
    game.critic_step(BATCH)
    game.decoder_step(BATCH)["generator"].backward()
    assert game.log_prior.grad.all()


@pytest.mark.parametrize(
    ("settings", "added"),
    [
        ({"regulariser": 2019}, {"disagreement", "entropy"}),
        ({"regulariser": 2020}, {"contrast"}),
        ({"start": np.arange(200) % 3}, {"start"}),
    ],
)
def test_each_variant_adds_its_terms_and_no_others(settings, added):
    terms = elastic_game(**settings).critic_step(BATCH)
    assert set(terms) == {"critic", "cluster", "styles"} | added
