"""Planted duplicates among photos and texts, and the time of `duplicates` as an index grows."""

import io
import string
import tempfile
import zipfile
from itertools import combinations
from pathlib import Path

import numpy as np
from common import arguments, print_table, timed
from PIL import Image
from rapidfuzz import process
from rapidfuzz.distance import OSA
from suite import large_set

from sortal import Hasher, Index, read_table


def alter_photo(image, rng):
    """Recompress, resize, or crop away up to 15% of the width and of the height."""
    quality, kind, size = 90, rng.integers(3), np.array(image.size)
    if kind == 0:
        quality = int(rng.integers(30, 75))
    elif kind == 1:
        image = image.resize(tuple((size * rng.choice([0.5, 0.75, 1.5])).astype(int)))
    else:
        kept = (size * rng.uniform(0.85, 0.97, 2)).round().astype(int)
        corner = rng.integers(size - kept + 1)
        image = image.crop((*corner, *(corner + kept)))
    image.convert("RGB").save(content := io.BytesIO(), "JPEG", quality=quality)
    return content.getvalue()


def alter_text(text, rng):
    """Add, drop or change a letter, or swap two."""
    at = rng.choice([place for place, one in enumerate(text[:-1]) if one.isalpha()])
    letter = rng.choice(list(string.ascii_lowercase))
    two = [letter + text[at : at + 2], text[at + 1], letter + text[at + 1], text[at + 1] + text[at]]
    return text[:at] + rng.choice(two) + text[at + 2 :]


def score(items, copy, share, seed, natural=frozenset()):
    """Precision and recall over pairs. The `natural` duplicates count neither way."""
    rng = np.random.default_rng(seed)
    sources = rng.choice(len(items), int(share * len(items)), replace=False).tolist()
    copies = [copy(items[row], rng) for row in sources]
    origins = [*range(len(items)), *sources]
    groups = Index(Hasher(random_state=seed)).add(items + copies).duplicates()
    pairs = [sorted(origins[id] for id in pair) for g in groups for pair in combinations(g, 2)]
    n_right = sum(a == b for a, b in pairs)
    n_natural = sum((a, b) in natural for a, b in pairs)
    shares = n_right / (len(pairs) - n_natural), n_right / len(pairs), n_right / len(copies)
    return 100 * np.array(shares)


def score_photos(data, seed):
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(data / "files" / "cifar10-photos.zip").extractall(folder)

        def copy(file, rng):
            twin = file.with_stem(f"{file.stem}-copy")
            twin.write_bytes(alter_photo(Image.open(file), rng))
            return twin

        return score(sorted(Path(folder).rglob("*.jpg")), copy, 0.3, seed)


def score_texts(data, seed):
    """The questions hold duplicates of their own: all pairs one edit apart, found exhaustively."""
    texts = read_table(data / "files" / "banking77.csv")["text"].to_list()
    plain = [" ".join(text.lower().split()) for text in texts]
    edits = process.cdist(plain, plain, scorer=OSA.distance, score_cutoff=1, dtype="u1", workers=-1)
    natural = set(map(tuple, np.argwhere(np.triu(edits <= 1, 1)).tolist()))
    return score(texts, alter_text, 0.1, seed, natural)


def growth(data, n_rows):
    """Seconds, and the share found of 1,000 copies with a little noise."""
    X = large_set(data, n_rows)[0]
    copies = X[:1000] + np.random.default_rng(0).normal(0, 0.01, (1000, 64)).astype(np.float32)
    groups, seconds = timed(Index(Hasher()).add(np.vstack([X, copies])).duplicates)
    found = sum(id - n_rows in group for group in map(set, groups) for id in group if id >= n_rows)
    return [f"{n_rows:,}", seconds, found / 10]


def main():
    parser = arguments(__doc__)
    parser.add_argument("--rows", nargs="*", type=int, default=[62_500, 250_000, 1_000_000])
    options = parser.parse_args()
    rows = [
        [name, *np.mean([run(options.data, seed) for seed in range(options.seeds)], axis=0)]
        for name, run in {"Photos": score_photos, "Texts": score_texts}.items()
    ]
    print_table(["", "Precision", "Counting natural pairs as wrong", "Recall"], rows)
    print_table(["Rows", "Seconds", "Found"], [growth(options.data, n) for n in options.rows])


if __name__ == "__main__":
    main()
