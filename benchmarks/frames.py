"""TDVAE on sliding digits and in the first-person maze: python benchmarks/frames.py --data DIR"""

import numpy as np
from common import arguments, print_table, timed
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from suite import load

from sortal import TDVAE, datasets
from sortal.metrics import crps

SEEN, N_JUMPS = 10, 4  # digits
SETTLED, CONTEXT, HORIZONS = 20, 80, np.arange(1, 41)  # the maze


def digits(model, data):
    """Jumps are of 1 to 4 steps, as in the paper. Test digits are MNIST's own test set."""
    images, classes = load("mnist", data, flat=False)
    images, rng = images.reshape(-1, 28, 28), np.random.default_rng(0)
    model, seconds = timed(model.fit, datasets.sliding_digits(20_000, 20, images[:60_000])[0])
    judge = make_pipeline(PCA(50, random_state=0), SVC(C=5))
    judge.fit(images[:30_000].reshape(-1, 784), classes[:30_000])

    frames, states = datasets.sliding_digits(2000, SEEN + 4 * N_JUMPS, images[60_000:], 1)
    generated, truth, real = [], [], []
    for runs in np.split(np.arange(len(frames)), 100):
        gaps = rng.integers(1, 5, N_JUMPS)
        generated += list(model.rollout(frames[runs, :SEEN], gaps, 1, int(runs[0]))[0, :, -1])
        truth += list(states[runs, SEEN - 1 + gaps.sum()])
        real += list(frames[runs, SEEN - 1 + gaps.sum()])
    rows, shifts = 60_000 + np.array(truth)[:, 0], np.array(truth)[:, 1]

    def scores(shown):
        """A frame's position is the shift at which it best matches the original image."""
        unrolled = np.stack([np.roll(shown, -shift, axis=2) for shift in range(28)])
        found = np.einsum("snij,nij->ns", unrolled, images[rows].astype(np.float32)).argmax(axis=1)
        is_placed = np.abs((found - shifts + 14) % 28 - 14) <= 1
        centred = unrolled[found, np.arange(len(found))].reshape(-1, 784)
        is_same = judge.predict(centred) == classes[rows]
        return [100 * float(one.mean()) for one in (is_placed, is_same, is_placed & is_same)]

    header = ["Sliding digits", "Within a pixel", "Same digit", "Both", "Fit, s"]
    print_table(
        header, [["TDVAE", *scores(generated), seconds], ["true frames", *scores(real), ""]]
    )


def maze(model, data):
    """Probes learn from 200 new walks and are scored on 100 more, from the 21st frame on."""
    model, seconds = timed(model.fit, datasets.first_person_maze(1000)[0])
    views, cells = datasets.first_person_maze(300, random_state=1)
    pixels = views[:, SETTLED:].reshape(300 * (120 - SETTLED), -1) / np.float32(255)
    frames, answers = PCA(192, random_state=0).fit_transform(pixels), cells[:, SETTLED:].ravel()
    beliefs, cut = np.vstack(model.transform(views)[:, SETTLED:]), 2 * len(answers) // 3
    linear = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-3, max_iter=1000))
    probes = [(linear, beliefs), (linear, frames), (KNeighborsClassifier(25), frames)]
    hits = [p.fit(X[:cut], answers[:cut]).score(X[cut:], answers[cut:]) for p, X in probes]
    header = ["Cell found from", "Belief, linear", "Frame, linear", "Frame, neighbours", "Fit, s"]
    print_table(header, [["", *(100 * hit for hit in hits), seconds]])

    rng, losses = np.random.default_rng(0), []
    for seed, walk in enumerate(views[:150]):
        past, future = walk[:CONTEXT], walk[CONTEXT - 1 + HORIZONS]
        drawn = model.forecast([past], HORIZONS, 8, seed)[:, 0]
        rivals = past[-1:, None], rng.choice(past, (16, 1))
        losses.append([crps(one, future).mean(axis=(1, 2, 3)) for one in (drawn, *rivals)])
    names, means = ["TDVAE", "last frame", "random past frame"], np.mean(losses, axis=0)
    rows = [
        [name, *mean[[0, 9, 19, 39]], mean.mean()] for name, mean in zip(names, means, strict=True)
    ]
    print_table(["CRPS of a pixel", "At 1", "At 10", "At 20", "At 40", "1 to 40"], rows)
    print(
        f"Lower than the better rival by {1 - means[0].mean() / means[1:].mean(axis=1).min():.1%}"
    )


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.set_defaults(seeds=1)
    parser.add_argument("--only", choices=["digits", "maze"])
    options = parser.parse_args()
    for benchmark in (digits, maze):
        for seed in range(options.seeds if options.only in (None, benchmark.__name__) else 0):
            benchmark(TDVAE(random_state=seed), options.data)
