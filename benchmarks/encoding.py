"""Encoding banking77's texts, beside sentence-transformers with the same model."""

import os

import numpy as np
import torch
from common import arguments, print_table, timed
from sentence_transformers import SentenceTransformer

from sortal import read_table
from sortal.nn.training import choose_device
from sortal.preprocessing.base import Runtime
from sortal.preprocessing.encoders.pretrained import Pretrained
from sortal.preprocessing.encoders.texts import DEFAULT, SentenceEncoder


def ours(texts):
    return SentenceEncoder(Pretrained.find(DEFAULT, "tfidf"))(texts, Runtime(choose_device("auto")))


def theirs(texts, **model_kwargs):
    return SentenceTransformer(DEFAULT, model_kwargs=model_kwargs).encode(texts)


def main():
    options = arguments(__doc__).parse_args()
    os.environ["SORTAL_CACHE"] = "off"
    short = read_table(options.data / "files/banking77.csv")["text"].to_list()
    long = [" ".join(short[start : start + 12]) for start in range(0, 6000, 12)]
    tools = [ours, theirs, lambda texts: theirs(texts, dtype=torch.bfloat16)]
    for tool in tools:
        tool(short[:10])
    rows = []
    for name, texts in {"13,083 questions": short, "500 paragraphs": long}.items():
        runs = [[timed(tool, texts) for tool in tools] for _ in range(options.seeds)]
        seconds = np.mean([[took for _, took in run] for run in runs], axis=0)
        cosines = (runs[0][0][0] * runs[0][1][0]).sum(axis=1)
        rows.append([name, *seconds, f"{cosines.min():.4f}"])
    heading = ["Seconds", "sortal", "sentence-transformers", "The same, in bfloat16"]
    print_table([*heading, "Least cosine"], rows)


if __name__ == "__main__":
    main()
