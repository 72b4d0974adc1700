"""Run by torchrun as `worker.py FILE`, it saves each model's first gradients."""

import os
import sys

import numpy as np
import torch

import sortal
from sortal.nn import training
from tests.helpers import draw_shapes

IMAGES, KINDS = draw_shapes(51, (12, 12))
ROWS, FEW = IMAGES[:, 4] + KINDS[:, None], np.where(np.arange(51) < 9, KINDS, -1)
RUNS = np.random.default_rng(0).normal(size=(9, 20, 2)).cumsum(axis=1)
ONE, ODD = {"n_steps": 1}, {"n_steps": 1, "batch_size": 7}
FITS = {
    "IMSAT": lambda: sortal.IMSAT(3, hidden_sizes=[16], **ODD).fit(ROWS),
    "Clusterer": lambda: sortal.Clusterer().fit(ROWS),
    "Clusterer of images": lambda: sortal.Clusterer().fit(IMAGES),
    "Hasher": lambda: sortal.Hasher(8, **ONE).fit(ROWS),
    "FewLabelClassifier": lambda: sortal.FewLabelClassifier().fit(ROWS, FEW),
    "SemiSupervisedGAN": lambda: sortal.SemiSupervisedGAN(**ODD).fit(IMAGES, FEW),
    "VAE": lambda: sortal.VAE(**ODD).fit(IMAGES),
    "GAN": lambda: sortal.GAN(
        minibatch_discrimination=True, virtual_batch_norm=True, feature_matching=True, **ODD
    ).fit(IMAGES),
    "ElasticInfoGAN": lambda: sortal.ElasticInfoGAN(3, start="random", **ODD).fit(IMAGES),
    "TDVAE": lambda: sortal.TDVAE(**ONE).fit(RUNS),
    "Planner": lambda: sortal.Planner(**ONE).fit(RUNS),
    "CausalInfoGAN": lambda: sortal.CausalInfoGAN(**ONE).fit(RUNS),
}


class FirstStepError(Exception):
    pass


def first_step(fit, patch):
    """Return each update's gradients, the running statistics, and the rows that layers saw."""
    found, seen = [], []
    train, linear = training.Trainer.train, torch.nn.functional.linear

    def train_once(trainer, updates, batches, *_, **__):
        seen.clear()
        train(trainer, updates, batches, 1, "")
        statistics = [b.flatten() for n, b in trainer._networks.named_buffers() if "running" in n]
        found.append(torch.cat([torch.zeros(1, device=trainer.device), *statistics]))
        raise FirstStepError

    def record(_, gradients, *__, **___):
        found.append(torch.cat([one.flatten() for one in gradients]))

    patch(torch.backends.cudnn, "allow_tf32", False)
    patch(training, "uses_bfloat16", lambda _: False)
    patch(training, "adam", record)
    patch(training.Trainer, "train", train_once)
    patch(torch.nn.functional, "linear", lambda x, *r: seen.append(x.numel()) or linear(x, *r))
    try:
        fit()
    except FirstStepError:
        return [one.cpu() for one in found], sum(seen)
    finally:
        patch(training.Trainer, "train", train)
        patch(torch.nn.functional, "linear", linear)


def work(file):
    results = {}
    try:
        sortal.Clusterer().fit(ROWS + int(rank := os.environ["RANK"]))
    except ValueError as error:
        results["refusal"] = str(error)
    model = sortal.VAE(2, n_steps=30, random_state=None).fit(IMAGES)
    results["latents"] = torch.tensor(model.transform(IMAGES))
    results |= {name: first_step(fit, setattr) for name, fit in FITS.items()}
    torch.save(results, file + rank)


if __name__ == "__main__":
    work(sys.argv[1])
