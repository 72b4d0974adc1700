"""The GAN family on MNIST, scored by one classifier."""

import sys
import time

import numpy as np
import torch
from common import arguments, print_table, timed
from images import load_images
from torch import nn
from torch.nn.functional import softplus

from sortal import GAN, ElasticInfoGAN, InfoGAN
from sortal.generate.pixels import PixelCodec
from sortal.generate.scores import N_SAMPLES, ReferenceClassifier
from sortal.metrics import clustering_accuracy
from sortal.nn.training import Trainer

SCORES = ["Fréchet distance", "NMI", "ENT", "prior RMSE"]
PUBLISHED = {"n_clusters": 10, "distortion": 0, "start": "random"}
VARIANTS = {
    "InfoGAN, undistorted": lambda: InfoGAN(distortion=0),
    "Elastic 2019, undistorted": lambda: ElasticInfoGAN(**PUBLISHED, regulariser=2019),
    "Elastic 2020, undistorted": lambda: ElasticInfoGAN(**PUBLISHED, regulariser=2020),
    "Elastic, random start": lambda: ElasticInfoGAN(10, start="random"),
    "Elastic, from Clusterer": lambda: ElasticInfoGAN(10),
}


def dcgan(X, seconds, seed):
    """Train the network of Radford et al., sized for 28 × 28, and return its samples."""
    torch.manual_seed(seed)
    generator = nn.Sequential(
        *(nn.ConvTranspose2d(100, 128, 7, bias=False), nn.BatchNorm2d(128), nn.ReLU(True)),
        *(nn.ConvTranspose2d(128, 64, 4, 2, 1, bias=False), nn.BatchNorm2d(64), nn.ReLU(True)),
        *(nn.ConvTranspose2d(64, 1, 4, 2, 1, bias=False), nn.Tanh()),
    )
    critic = nn.Sequential(
        *(nn.Conv2d(1, 64, 4, 2, 1, bias=False), nn.LeakyReLU(0.2, True)),
        *(nn.Conv2d(64, 128, 4, 2, 1, bias=False), nn.BatchNorm2d(128), nn.LeakyReLU(0.2, True)),
        nn.Conv2d(128, 1, 7, bias=False),
    )
    for layer in [*generator, *critic]:
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, std=0.02)
    generator_adam, critic_adam = (
        torch.optim.Adam(n.parameters(), 2e-4, (0.5, 0.999)) for n in (generator, critic)
    )
    data, end = torch.tensor(X)[:, None] / 127.5 - 1, time.perf_counter() + seconds
    while time.perf_counter() < end:
        real, fake = data[torch.randint(len(data), (64,))], generator(torch.randn(64, 100, 1, 1))
        critic_adam.zero_grad()
        (softplus(-critic(real)) + softplus(critic(fake.detach()))).mean().backward()
        critic_adam.step()
        generator_adam.zero_grad()
        softplus(-critic(fake)).mean().backward(inputs=list(generator.parameters()))
        generator_adam.step()
    with torch.no_grad():
        samples = torch.cat(
            [generator.eval()(z) for z in torch.randn(N_SAMPLES, 100, 1, 1).split(500)]
        )
    return (127.5 * (samples[:, 0] + 1)).round().byte().numpy()


def score(model, X, y, classifier):
    """Fit, and return the scores, Q's accuracy on the real items, and the seconds."""
    _, seconds = timed(model.fit, X)
    scores = classifier.score(model, X, y)
    accuracy = 100 * clustering_accuracy(y, model.predict(X))
    return [*(scores[name] for name in SCORES), accuracy, seconds]


def print_scores(runs):
    digits = 1, 3, 3, 4, 1, 0
    rows = [[name, *(f"{v:.{d}f}" for v, d in zip(run, digits, strict=True))] for name, run in runs]
    print_table(["", *SCORES, "Q's accuracy", "Seconds"], rows)


def main():
    parser = arguments(__doc__)
    parser.add_argument("part", choices=["gan", "infogan", "elastic", "forms"])
    parser.add_argument("--steps", type=int, help="for each fit (default: the model's own)")
    options = parser.parse_args()
    X, y = load_images("mnist", options.data)
    X, y, test, answers = X[:60_000], y[:60_000], X[60_000:], y[60_000:]
    classifier = ReferenceClassifier.fit(PixelCodec.fit(X), X, y, Trainer())
    accuracy = (classifier.classify(test) == answers).mean()
    print(f"The classifier is right on {accuracy:.2%} of tests.")
    print(f"Their Fréchet distance is {classifier.distance(X, test):.1f}.\n")
    seeds, steps = range(options.seeds), {"n_steps": options.steps}
    if options.part == "gan":
        rows = []
        for seed in seeds:
            model, seconds = timed(GAN(random_state=seed, **steps).fit, X)
            sets = model.sample(N_SAMPLES, random_state=0), dcgan(X, seconds, seed)
            own, plain = (classifier.distance(X, samples) for samples in sets)
            rows.append([seed, own, plain, f"{own / plain:.2f}", seconds])
        print_table(["Seed", "GAN", "DCGAN", "Ratio", "Seconds each"], rows)
        return
    if options.part == "infogan":
        fits = {f"Seed {seed}": (InfoGAN(random_state=seed), X, y) for seed in seeds}
    elif options.part == "elastic":
        splits = {name: load_images(name, options.data) for name in (f"split-{s}" for s in seeds)}
        fits = {name: (ElasticInfoGAN(10), *split) for name, split in splits.items()}
    else:
        split = load_images("split-0", options.data)
        fits = {name: (make(), *split) for name, make in VARIANTS.items()}
    runs = []
    for name, (model, *data) in fits.items():
        runs.append((name, score(model.set_params(**steps), *data, classifier)))
        print(*runs[-1], file=sys.stderr)
    means = [] if options.part == "forms" else [("Mean", np.mean([r for _, r in runs], axis=0))]
    print_scores(runs + means)


if __name__ == "__main__":
    main()
