"""SemiSupervisedGAN's loss, moving average and checkpoints."""

import numpy as np
import pytest
import torch

from sortal import SemiSupervisedGAN
from sortal.generate.game import ParameterAverage
from sortal.semi_supervised.gan import LabelGame
from tests.semi_supervised.test_classifier import few


def test_the_critics_loss_is_that_of_k_plus_one_classes(blobs, monkeypatch):
    seen, critic_terms = [], LabelGame.critic_terms

    def spy(game, features, rows):
        for hook in game.hooks:
            hook.remove()
        with torch.autocast("cpu", enabled=False):
            features = {name: one.float() for name, one in features.items()}
            logits = {name: game.head(one).detach() for name, one in features.items()}
            seen.append((logits, critic_terms(game, features, rows)))
        return seen[-1][1]

    monkeypatch.setattr(LabelGame, "critic_terms", spy)
    SemiSupervisedGAN(n_steps=1, device="cpu").fit(blobs[0], few(blobs[1]))
    ((logits, terms),) = seen
    fake = {k: torch.cat([v, 0 * v[:, :1]], dim=1).softmax(dim=1)[:, -1] for k, v in logits.items()}
    slow = -(1 - fake["real"]).log().mean() - fake["fake"].log().mean()
    torch.testing.assert_close(terms["critic"], slow)


def test_the_moving_average_has_no_bias():
    parameter = torch.nn.Parameter(torch.zeros(()))
    average = ParameterAverage([parameter], decay=0.9)
    for value in (5.0, 7.0, 1.0):
        parameter.data.fill_(value)
        average.add()
    average.restore()
    assert parameter.item() == pytest.approx(np.average([5, 7, 1], weights=[0.81, 0.9, 1]))


def test_the_gan_resumes_only_with_the_same_labels(blobs, monkeypatch):
    X, y = blobs
    model = SemiSupervisedGAN(n_steps=30, batch_size=16)
    whole = model.fit(X, few(y)).predict_proba(X)
    turn, count = LabelGame.decoder_step, iter(range(25))
    with monkeypatch.context() as patch:
        patch.setattr("sortal.persistence.checkpoints.SAVE_EVERY", 0)
        patch.setattr("sortal.generate.base.N_PICTURES", 1)
        patch.setattr(LabelGame, "decoder_step", lambda *a: [next(count), turn(*a)][1])
        with pytest.raises(StopIteration):
            model.fit(X, few(y), progress="run")
    monkeypatch.setattr("sortal.generate.base.N_PICTURES", 1)
    np.testing.assert_array_equal(model.fit(X, few(y), progress="run").predict_proba(X), whole)
    assert model.sample(4).shape == (4, 6)
    with pytest.raises(ValueError, match="other items or settings"):
        model.fit(X, few(2 - y), progress="run")
