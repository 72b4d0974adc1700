import pytest
import torch

from sortal.nn.distortions import distort, perturb_adversarially, perturb_randomly
from sortal.nn.networks import Perceptron, frozen_statistics, initialise


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def test_a_random_move_has_the_given_length(generator):
    x, radius = torch.ones(5, 8), torch.arange(5.0)[:, None]
    torch.testing.assert_close(
        (perturb_randomly(x, radius, generator) - x).norm(dim=1), radius[:, 0]
    )


def test_an_adversarial_move_follows_the_steepest_curvature(generator):
    x, curvature = torch.zeros(6, 3), torch.tensor([1e-4, 100, 1e-4])
    probe = perturb_randomly(x, torch.ones(6, 1), generator)
    moved = perturb_adversarially(
        x, torch.full((6, 1), 2.0), probe, lambda z: (curvature * z**2).sum()
    )
    torch.testing.assert_close(
        moved.abs(), torch.tensor([0, 2.0, 0]).expand(6, 3), atol=1e-3, rtol=0
    )


def test_no_distortion_changes_nothing(generator):
    images = torch.rand(4, 3, 9, 14, generator=generator)
    torch.testing.assert_close(
        distort(images, generator, rotation=0, zoom=0, shear=0, shift=0), images
    )


def test_a_distortion_keeps_any_background(generator):
    images = torch.tensor([0.9, -0.2, 0.4])[:, None, None].expand(4, 3, 8, 8)
    torch.testing.assert_close(distort(images, generator, shift=0.5), images)


def test_a_turn_keeps_a_circle_round_in_a_wide_image(generator):
    down, across = torch.meshgrid(torch.arange(41) - 20, torch.arange(81) - 40, indexing="ij")
    discs = torch.exp(-(down**2 + across**2) / 50).expand(8, 1, 41, 81)
    turned = distort(discs, generator, rotation=90, zoom=0, shear=0, shift=0)
    torch.testing.assert_close(turned, discs, atol=0.02, rtol=0)


def test_frozen_statistics_do_not_move(generator):
    network = Perceptron([3, 4, 2], batch_norm=True)
    initialise(network, generator)
    x = torch.randn(10, 3, generator=generator) + 5
    with frozen_statistics(network):
        frozen = network(x)
    assert not network[1].running_mean.any()
    torch.testing.assert_close(network(x), frozen)
    assert network[1].running_mean.all()
