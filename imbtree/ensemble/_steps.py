"""Boosts one class against the rest. Held-out rows stop each sequence of trees and blend them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from imbtree import _tree
from imbtree._data import Targets
from imbtree._utils.threads import map_threads
from imbtree.ensemble._bins import BinnedTable
from imbtree.ensemble._tree_sum import Nodes, TreeSum
from imbtree.tree import Classes

# docs/method.md gives the reasons, and docs/quality.md the scores.
STEPS_PER_ROUND, MAX_STEPS, BLIND_STEPS = 8, 2000, 64
PATIENCE = 0.15  # of the steps so far, beyond one round
STEP_PRICE = 3e-5  # of the loss of a constant; it ends the tiny gains on separable classes
BLEND_PULL, SCALE_PULL = 5, 2  # precisions of the priors on the weights' spread and on their sum
LEAST_BLEND = 0.05  # a sequence with less weight is dropped


class Settings(NamedTuple):
    """The estimator's parameters, where None stands for "auto"."""

    n_steps: int | None
    max_depth: int | None
    learning_rate: float | None
    n_threads: int
    seed: int
    directions: tuple[int, ...] = ()  # of the columns' constraints, for the class sought


class Boosted(NamedTuple):
    log_odds: TreeSum
    held_out: np.ndarray  # the log-odds of `Splits.held_out`, each from a model that never saw it
    blend: list[dict[str, Any]]  # a record for each sequence


class Splits(NamedTuple):
    """Each model's rows. With too few rows of a class, none is held out."""

    training: list[np.ndarray]
    held_out: list[np.ndarray]
    is_large: bool


class _Sequence:
    """Trees of one kind: a booster for each split, which all take the same number of steps."""

    def __init__(self, boosters: list[Any], record: dict[str, Any]) -> None:
        self.boosters, self.record = boosters, record
        self.n_steps = self.best_steps = 0
        self.best_loss, self.held_out = math.inf, np.empty(0)

    def note(self, n_more: int, held_out: np.ndarray, loss: float) -> None:
        self.n_steps += n_more
        if loss <= self.best_loss:
            self.best_steps, self.best_loss, self.held_out = self.n_steps, loss, held_out

    @property
    def is_improving(self) -> bool:
        return self.n_steps < min(self.best_steps * (1 + PATIENCE) + STEPS_PER_ROUND, MAX_STEPS)


def boost_class(
    table: BinnedTable,
    targets: Targets,
    label: int,
    splits: Splits,
    settings: Settings,
    report: Callable[[int], object],
) -> Boosted:
    """Return the log-odds of a class, as evidence: its weights' scale is not yet in them."""
    is_sought = (targets.codes == label).astype(np.int32)
    rate = float(targets.totals[label] / targets.totals.sum())
    start, effect = math.log(rate / (1 - rate)), targets.design_effect()
    held = np.concatenate(splits.held_out)
    truth = is_sought[held]
    weights = np.ones(len(held)) if targets.weights is None else targets.weights[held] / effect
    if truth.all() or not truth.any():
        weights = weights * 0
    n_steps = settings.n_steps or (None if weights.any() else BLIND_STEPS)
    price = 0 if n_steps else STEP_PRICE * _loss(np.full(len(held), start), truth, weights)

    interrupt = _tree.new_interrupt()
    sequences = _start(table, targets, is_sought, rate, splits, settings, interrupt)
    running = sequences
    while running:
        n_more = min(STEPS_PER_ROUND, (n_steps or MAX_STEPS) - running[0].n_steps)
        jobs = [(booster, n_more) for sequence in running for booster in sequence.boosters]
        odds = iter(
            map_threads(lambda job: job[0].run(job[1]), jobs, settings.n_threads, interrupt)
        )
        for sequence in running:
            scores = np.log(np.concatenate([next(odds) for _ in sequence.boosters]))
            loss = 0 if n_steps else _loss(scores, truth, weights) + price * sequence.n_steps
            sequence.note(n_more, scores, loss)
        report(n_more * len(jobs))
        running = [s for s in running if (s.n_steps < n_steps if n_steps else s.is_improving)]

    del jobs
    scores = np.array([sequence.held_out - start for sequence in sequences])
    blend, intercept = _fit_blend(scores, truth, weights, start)
    if (is_slight := (blend < LEAST_BLEND) & (blend < blend.max())).any():
        sequences = [s for s, slight in zip(sequences, is_slight, strict=True) if not slight]
        scores = scores[~is_slight]
        blend, intercept = _fit_blend(scores, truth, weights, start)
    parts: list[Nodes] = []
    for sequence, weight in zip(sequences, blend.tolist(), strict=True):
        sequence.record |= {"n_steps": sequence.best_steps, "weight": weight}
        share = weight / len(sequence.boosters)
        while sequence.boosters:  # freed one by one, as their trees are most of the memory
            parts.append(sequence.boosters.pop(0).arrays(sequence.best_steps))
            parts[-1]["values"] *= share
    log_odds = TreeSum.join(intercept, parts, table.schema.whole.n_levels)
    table.restore_tests(log_odds.nodes)
    held_out = intercept + np.einsum("i,ij", blend, scores)
    return Boosted(log_odds, held_out, [sequence.record for sequence in sequences])


def _start(
    table: BinnedTable,
    targets: Targets,
    is_sought: np.ndarray,
    rate: float,
    splits: Splits,
    settings: Settings,
    interrupt: Any,
) -> list[_Sequence]:
    """Deep trees with random cuts suit clean or large tables, and shallow best cuts noisy ones."""
    n_rare, effect = float(min(rate, 1 - rate) * targets.totals.sum()), targets.design_effect()
    large = splits.is_large
    deep = int(np.clip(round(math.log2(n_rare)), 6, 12))
    # Cuts, depth, learning rate, and the share of the columns that a tree may use.
    kinds = [("random", deep, 0.15, 1), ("best", 2, 0.15, 0.5)]
    if large:
        kinds = [("random", deep, 0.2, 0.7)]
    least = float(np.clip(math.sqrt(n_rare) / 30, 0.25, 2)) * effect
    shared: dict[str, Any] = {"gini": True, "directions": table.schema.pick(settings.directions)}
    shared |= {"min_leaf": least, "min_split": 2 * least, "level_bits": 1}
    shared |= {"learn_gaps": True, "gap_bits": 3, "whole_missing": True, "oversampled": 1}
    boost_rules = {
        "ridge": (2 if large else 1) * effect,
        "oversampling": 2 if large else 1,
        "least_chance": (0.1 if large else 0.5) * rate,
        "easy_gradient": 4 * rate if large else 0,
        "start": rate / (1 - rate),
    }
    # Gradients vary half as much as labels that weighed as much would.
    classes = Classes(np.ones(2), np.ones(2), np.ones(2), np.arange(2), False, effect / 2)
    seeds = np.random.default_rng(settings.seed)
    sequences = []
    for cuts, depth, learning_rate, column_share in kinds:
        depth, learning_rate = settings.max_depth or depth, settings.learning_rate or learning_rate
        rules = shared | {"random_cuts": cuts == "random", "max_depth": depth}
        own = boost_rules | {"rate": learning_rate, "column_share": column_share}
        boosters = []
        for rows, held_out in zip(splits.training, splits.held_out, strict=True):
            weights = None if targets.weights is None else targets.weights[rows]
            rules["seed"] = int(seeds.integers(2**63))
            target = rows, is_sought[rows], weights, classes, held_out, table.varying
            boosters.append(_tree.new_booster(table.ranked, *target, rules, own, interrupt))
        record = {"cuts": cuts, "max_depth": depth, "learning_rate": learning_rate}
        sequences.append(_Sequence(boosters, record))
    return sequences


def _loss(log_odds: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    return float(np.einsum("i,i", weights, np.logaddexp(0, np.where(truth, -log_odds, log_odds))))


def _fit_blend(
    scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, start: float
) -> tuple[np.ndarray, float]:
    """Return a weight of 0 or more for each row of `scores`, and an intercept, by Newton's method.

    The priors hold the weights near their plain mean where few rows are held out.
    """
    n = len(scores)
    point = centre = np.append(np.full(n, 1 / n), start)
    design = np.vstack([scores, np.ones(len(truth))])
    prior = np.eye(n + 1)
    prior[:n, :n] = BLEND_PULL * (np.eye(n) - 1 / n) + SCALE_PULL
    for _ in range(20 if weights.any() else 0):
        # No matrix products: BLAS aborts when memory runs out.
        chances = expit(np.einsum("i,ij", point, design))
        gradient = np.einsum("ij,j", design, weights * (truth - chances))
        gradient -= np.einsum("ij,j", prior, point - centre)
        hessian = np.einsum("ik,jk", design * (weights * chances * (1 - chances)), design) + prior
        is_free = np.append((point[:n] > 0) | (gradient[:n] > 0), True)
        step = np.zeros(n + 1)
        step[is_free] = np.linalg.solve(hessian[np.ix_(is_free, is_free)], gradient[is_free])
        point = point + step / max(2 * abs(step).max(), 1)
        point[:n] = point[:n].clip(0)
        if abs(step).max() < 1e-3:
            break
    # Rounded, so that the last bits of a processor's logarithm do not reach the model.
    return point[:n].round(4), round(float(point[n]), 6)
