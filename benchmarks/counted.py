"""The baselines: cluster the observations, count the moves between clusters, and search those."""

import warnings

import numpy as np
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sortal.plan.roadmap import shortest_path

SPECTRAL_SAMPLE = 8000


class Counted:
    """A plan is the clusters' most central observations, by Dijkstra on −log of each move's share.

    Moves that make less than `least` of those out of a cluster are dropped.
    """

    def __init__(self, method, random_state, n_clusters=160, least=0.05):
        self.method, self.seed, self.size, self.least = method, random_state, n_clusters, least

    def fit(self, walks):
        seen = walks.reshape(-1, walks.shape[-1]).astype(np.float64)
        self.clusterer = self._cluster(seen, min(self.size, len(np.unique(seen, axis=0))))
        labels = self.clusterer.predict(seen)
        counts, runs = np.zeros((self.size, self.size)), labels.reshape(walks.shape[:2])
        np.add.at(counts, (runs[:, :-1], runs[:, 1:]), 1)
        np.fill_diagonal(counts, 0)
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        self.costs = (shares >= self.least) * (1e-6 - np.log(shares.clip(1e-9)))
        self.waypoints = np.zeros((self.size, seen.shape[1]))
        for label in np.unique(labels):
            own = seen[labels == label]
            self.waypoints[label] = own[np.square(own - own.mean(axis=0)).sum(axis=1).argmin()]
        return self

    def plan(self, start, goal):
        ends = self.clusterer.predict(np.array([start, goal], np.float64))
        path = shortest_path(self.costs, *ends)
        return None if path is None else self.waypoints[path]

    def _cluster(self, seen, size):
        if self.method != "spectral":
            scaler = StandardScaler(with_std=self.method == "standardised k-means")
            return make_pipeline(scaler, KMeans(size, random_state=self.seed)).fit(seen)
        some = np.random.default_rng(self.seed).permutation(np.unique(seen, axis=0))
        some = some[:SPECTRAL_SAMPLE]
        spectral = SpectralClustering(
            size, affinity="nearest_neighbors", assign_labels="cluster_qr", random_state=self.seed
        )
        with warnings.catch_warnings(action="ignore"):  # of a graph in pieces, and of many labels
            labels = spectral.fit_predict(some) if len(some) > size else np.arange(size)
            return KNeighborsClassifier(1).fit(some, labels)
