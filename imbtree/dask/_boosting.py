"""The booster on a Dask frame: the workers draw a weighted sample, and one of them fits it."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from imbtree._data import read_targets
from imbtree.dask._job import Job, dask, put_once
from imbtree.dask._partitions import Layout
from imbtree.ensemble import FoldBoostingClassifier

_PILOT_ROWS, _PILOT_STEPS = 50_000, 24
_LEAST_ROWS = 500  # of a class that is sampled
_EVEN_SHARE = 0.5  # of the draws; it bounds the weights where the pilot is wrong

Drawn = tuple[pd.DataFrame, np.ndarray]  # rows, and the chance that each had of being drawn


class BoostingJob(Job):
    """Fits a small pilot model to an even sample, and the booster to rows that it finds hard."""

    def fit(self) -> FoldBoostingClassifier:
        sizes, totals = self.layout.sizes, self.layout.targets.totals
        least = _LEAST_ROWS * (len(sizes) + 1)
        if self.max_rows < min(least, sizes.sum()):
            raise MemoryError(
                f"The booster needs {min(least, sizes.sum()):,} rows or more, but a worker's "
                f"thread has the memory to fit {self.max_rows:,}. Give the workers more memory or "
                "fewer threads, or drop columns."
            )
        pilot = None
        if sizes.sum() > self.max_rows:
            small = clone(self.model).set_params(n_estimators=_PILOT_STEPS, learning_rate=0.3)
            small.set_params(objective="gmean")  # only its probabilities are used
            pilot = self._fit_sample(small, min(max(_PILOT_ROWS, least), self.max_rows), None)
        model = self._fit_sample(self.estimator, self.max_rows, pilot).compute()
        model.imbalance_ratio_ = float(totals.max() / totals.min())
        if note := model.operating_point_.note:  # the worker's own warning stayed there
            warnings.warn(note, stacklevel=3)
        return model._widen(self.classes)  # noqa: SLF001

    def _fit_sample(self, model: FoldBoostingClassifier, n_rows: int, pilot: Any) -> Any:
        rates = count_quotas(self.layout.sizes, n_rows) / self.layout.sizes
        task, seed = dask.delayed(draw_rows), self._seed()
        pieces = [
            task(partition, i, self.shared_layout, rates, pilot, seed)
            for i, partition in self.partitions.items()
        ]
        seeded = clone(model)
        if model.random_state is None:  # a task that runs again must give the same model
            seeded.set_params(random_state=self._seed())
        fitted = dask.delayed(fit_drawn)(put_once(seeded), pieces, self.shared_layout)
        return fitted.set_params(random_state=model.random_state)


def count_quotas(sizes: np.ndarray, n_rows: int) -> np.ndarray:
    """Share rows evenly between the classes. What a small one leaves goes to the larger ones."""
    if sizes.sum() <= n_rows:
        return sizes
    quotas, order = np.zeros_like(sizes), sizes.argsort(kind="stable")
    for place, c in enumerate(order):
        n_shares = len(sizes) - place + (place == 0)  # so that the rarest class stays the rarest
        quotas[c] = min(sizes[c], (n_rows - quotas.sum()) // n_shares)
    return quotas


def draw_rows(
    partition: pd.DataFrame,
    i: int,
    layout: Layout,
    rates: np.ndarray,
    pilot: FoldBoostingClassifier | None,
    seed: int,
) -> Drawn:
    """Draw about `rates[c]` of the rows of each class c, and more of the heavy and the hard."""
    frame, class_rows = layout.open(partition, i)
    chances, weights = np.ones(len(frame)), layout.roles.weights(frame)
    for c, rows in class_rows.items():
        if rates[c] < 1:
            needs = weights[rows]
            if pilot is not None:
                scores = pilot.predict_proba(layout.roles.features(frame.iloc[rows]))
                needs = needs * (1 - scores[:, c])
            chances[rows] = _spread(rates[c], needs)
    chances[frame.index.isin(layout.examples.index)] = 1  # they hold the types and levels
    is_drawn = np.random.default_rng([seed, i]).random(len(frame)) < chances
    return frame[is_drawn], chances[is_drawn]


def _spread(rate: float, needs: np.ndarray) -> np.ndarray:
    """Return chances whose mean is `rate`: a part follows `needs`, and the rest is even."""
    chances = np.minimum((1 - _EVEN_SHARE) * rate * needs / (needs.mean() or 1), 1)
    return chances + (1 - chances) * (rate - chances.mean()) / (1 - chances.mean())


def fit_drawn(
    model: FoldBoostingClassifier, pieces: list[Drawn], layout: Layout
) -> FoldBoostingClassifier:
    """Fit to rows at inverse weight, scaled so that each class weighs what it does in the frame."""
    frames, chances = zip(*pieces, strict=True)
    frame, roles = pd.concat(frames), layout.roles
    weights = roles.weights(frame) / np.concatenate(chances)
    if len(frame) < layout.sizes.sum():
        codes = read_targets(frame[roles.target]).codes
        weights *= (layout.units * layout.targets.totals / np.bincount(codes, weights))[codes]
        if roles.is_frequency:
            weights = weights.clip(1)
    return clone(model).fit(roles.features(frame), frame[roles.target], weights)
