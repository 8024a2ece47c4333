"""The staged search for the model that suits one table."""

import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning

from imbtree._data import Targets
from imbtree._holdout import (
    Curve,
    Decision,
    PooledMetric,
    Predictions,
    Sample,
    Scaling,
    Split,
    find_strays,
    fit_sample,
    fit_scaling,
    held_out_rows,
    objective_for,
    pool,
    predict_rows,
    prior_payoffs,
    run_splits,
    scored_curve,
    tune_decision,
)
from imbtree.ensemble import FoldVotingClassifier
from imbtree.model_selection._candidate import TunedModel
from imbtree.model_selection._learners import Learner

SHARES = (0.03, 0.1, 0.25, 0.5)
FIRST_SHARE = 0.25
COLUMN_EXPONENTS = (0.75, 0.5, 0.25)  # of the number of columns, to give those tried
# The baseline is left for a gain of 1.25 + 12 / (rare rows) standard errors. As with Student's t,
# an error that rests on few rows needs a wider margin.
ERRORS_TO_SWITCH, EXTRA_ERRORS = 1.25, 12


class Candidate(NamedTuple):
    """Indices into the search's lists, and amounts. The default is the baseline as it was given."""

    learner: int = 0
    sampler: int | None = None
    share: float | None = None
    settings: int | None = None
    n_columns: int | None = None


class Outcome(NamedTuple):
    stage: str
    scaling: Scaling | None = None
    decision: Decision | None = None  # None if the candidate failed, or nothing was held out
    failure: str = ""
    curve: Curve | None = None


BASELINE = Candidate()


class CandidateSearch:
    """Cross-validates candidates on shared folds. The first learner is the baseline."""

    def __init__(
        self,
        learners: list[Learner],
        samplers: list[Any],
        scoring: Any,
        sample: Sample,
        targets: Targets,
        splits: list[Split],
        seed: int,
        n_jobs: int | None,
    ) -> None:
        self.learners, self.samplers, self.scoring = learners, samplers, scoring
        self.sample, self.targets, self.splits = sample, targets, splits
        self.seed, self.n_jobs, self.n_columns = seed, n_jobs, sample.table.shape[1]
        totals = targets.totals[~find_strays(targets)]
        natural = 1 / (1 + totals.max() / totals.min())
        self.shares = [share for share in SHARES if share >= natural]
        self.outcomes: dict[Candidate, Outcome] = {}

    @cached_property
    def metric(self) -> PooledMetric:
        return PooledMetric(self.scoring, self.sample, self.targets, held_out_rows(self.splits))

    def run(self) -> Iterator[str]:
        """Try the candidates of each stage around the leader so far, and yield each one's stage."""
        if not self.splits:
            self.outcomes[BASELINE] = Outcome("baseline")
            return
        for stage, candidate in self._plan():
            if candidate not in self.outcomes:
                self.outcomes[candidate] = self._try(stage, candidate)
                yield stage

    def _plan(self) -> Iterator[tuple[str, Candidate]]:
        """Yield what to try. Each is tried before the next is worked out."""
        yield "baseline", BASELINE
        pairs = list(self._pairs())
        yield from (("learner", pair) for pair in pairs)
        sampled = [pair for pair in pairs if pair.share is not None]
        if sampled:
            yield from (("amount", step) for step in self._climb_shares(self._best(sampled)))
        leader = self._best(self.outcomes)
        for settings in range(len(self.learners[leader.learner].settings)):
            yield "settings", leader._replace(settings=settings)
        leader = self._best(self.outcomes)
        sizes = {round(self.n_columns**power) for power in COLUMN_EXPONENTS} - {self.n_columns}
        fewer = [leader._replace(n_columns=size) for size in sorted(sizes, reverse=True)]
        yield from (("ia", step) for step in self._climb(leader, fewer))
        yield from (
            ("distribution", step) for step in self._climb_shares(self._best(self.outcomes))
        )

    def _pairs(self) -> Iterator[Candidate]:
        for i, learner in enumerate(self.learners):
            for j, sampler in enumerate(self.samplers):
                if not isinstance(sampler, str):
                    yield Candidate(i, j)
                elif sampler in learner.samplings:
                    first = max(FIRST_SHARE, self.shares[0])
                    yield Candidate(i) if sampler == "none" else Candidate(i, j, first)

    def _climb_shares(self, start: Candidate) -> Iterator[Candidate]:
        if start.share is not None:
            at = self.shares.index(start.share)
            for shares in (self.shares[:at][::-1], self.shares[at + 1 :]):
                yield from self._climb(start, [start._replace(share=share) for share in shares])

    def _climb(self, last: Candidate, steps: list[Candidate]) -> Iterator[Candidate]:
        """Take steps for as long as each is better than the last."""
        for step in steps:
            yield step
            if self._best([last, step]) == last:
                return
            last = step

    def _best(self, candidates: Iterable[Candidate]) -> Candidate:
        def merit(candidate: Candidate) -> float:
            return np.nan_to_num(self._gain(candidate)[0], nan=-np.inf)

        return max(candidates, key=merit)

    def _gain(self, candidate: Candidate) -> tuple[float, float]:
        """Return a candidate's gain on the baseline, and the standard error of that gain."""
        own, baseline = self.outcomes[candidate].decision, self.outcomes[BASELINE].decision
        if own is None or baseline is None:
            return np.nan, np.nan
        # A gain must hold both ways: one threshold can be lucky, and an average over several
        # favours a tree, whose few distinct scores make it insensitive to them.
        gains = own.replicates - baseline.replicates, own.nearby - baseline.nearby
        gain = min(gains, key=lambda replicates: replicates[0])
        return float(gain[0]), 0.0 if candidate == BASELINE else self.metric.error(gain)

    def _try(self, stage: str, candidate: Candidate) -> Outcome:
        task = partial(_fit_fold, self.model(candidate), candidate == BASELINE)
        try:
            folds = run_splits(((task, split) for split in self.splits), self.sample, self.n_jobs)
            parts, kinds, untouched = zip(*folds, strict=True)
            scores, is_logarithm = np.vstack(parts), kinds[0]
            scaling = fit_scaling(scores, self.targets, self.metric.rows, is_logarithm)
        except Exception as error:
            if candidate == BASELINE:
                raise
            failure, row = f"{type(error).__name__}: {error}", self._describe(candidate)
            message = f"{row['learner']} with sampling {row['sampling']} failed. {failure}"
            warnings.warn(message, FitFailedWarning, stacklevel=4)
            return Outcome(stage, failure=failure)
        probabilities = scaling.probabilities(scores)
        decision = tune_decision(self.metric, self.scoring, probabilities)
        if candidate == BASELINE and self._may_stay_untouched(decision):
            score = self.metric.score(own := pool(untouched))
            if score >= decision.score - self.metric.error(decision.replicates):
                curve = self._curve(own.scores, decision)
                decision = decision._replace(payoffs=None, score=score)
                return Outcome(stage, None, decision, curve=curve)
        return Outcome(stage, scaling, decision, curve=self._curve(probabilities, decision))

    def _curve(self, probabilities: np.ndarray, decision: Decision) -> Curve | None:
        costs = decision.payoffs.diagonal()
        curve = scored_curve(probabilities, self.targets, self.metric.rows, costs)
        return curve and curve.compact()

    def _may_stay_untouched(self, decision: Decision) -> bool:
        """Whether the baseline is an ensemble that aims at the metric, with no cause to move."""
        baseline = self.learners[0].estimator
        return (
            isinstance(baseline, FoldVotingClassifier)
            and baseline.objective == objective_for(self.scoring)
            and np.array_equal(decision.payoffs, prior_payoffs(self.scoring, self.targets))
        )

    def model(self, candidate: Candidate) -> TunedModel:
        """Return a candidate as an unfitted estimator, with no scaling or payoffs yet."""
        learner = self.learners[candidate.learner]
        settings = clone(self._settings(candidate), safe=False)
        return TunedModel(
            clone(learner.estimator).set_params(**settings),
            sampler=self._sampler(candidate),
            minority_share=candidate.share or SHARES[-1],
            n_columns=candidate.n_columns,
            weight_kind="relative" if self.targets.is_relative else "frequency",
            random_state=self.seed,
        )

    def _sampler(self, candidate: Candidate) -> Any:
        return "none" if candidate.sampler is None else self.samplers[candidate.sampler]

    def _settings(self, candidate: Candidate) -> dict[str, Any]:
        grid = self.learners[candidate.learner].settings
        return {} if candidate.settings is None else grid[candidate.settings]

    def ranking(self) -> list[Candidate]:
        """Order the candidates by the gain that the evidence supports, and then as tried."""
        sizes = np.bincount(self.targets.codes)[~find_strays(self.targets)]
        margin = ERRORS_TO_SWITCH + EXTRA_ERRORS / sizes[sizes > 1].min(initial=sizes.max())

        def doubt(candidate: Candidate) -> float:
            gain, error = self._gain(candidate)
            return np.nan_to_num(round(margin * error - gain, 12), nan=np.inf)

        return sorted(self.outcomes, key=doubt)

    def leaderboard(self) -> pd.DataFrame:
        rows = []
        for candidate in self.ranking():
            stage, _, decision, failure, _ = self.outcomes[candidate]
            gain, error = self._gain(candidate)
            figures = {
                "score": decision.score if decision else np.nan,
                "gain": gain,
                "error": error,
            }
            rows.append(self._describe(candidate) | figures | {"stage": stage, "failure": failure})
        return pd.DataFrame(rows)

    def _describe(self, candidate: Candidate) -> dict[str, Any]:
        n_columns = candidate.n_columns or self.n_columns
        sampler = self._sampler(candidate)
        is_named = isinstance(sampler, str) or hasattr(sampler, "get_params")
        return {
            "learner": self.learners[candidate.learner].name,
            "sampling": " ".join(str(sampler).split()) if is_named else type(sampler).__name__,
            "minority_share": candidate.share or np.nan,
            "settings": self._settings(candidate),
            "n_features": n_columns,
            "ia": self.targets.totals.sum() / n_columns,
        }


def _fit_fold(
    template: TunedModel, is_baseline: bool, train: Sample, test: Sample
) -> tuple[np.ndarray, bool, Predictions | None]:
    """Return the raw scores, whether they are log-probabilities, and a baseline's predictions."""
    model = fit_sample(clone(template), train)
    untouched = predict_rows(model, test.table, model.classes_) if is_baseline else None
    return model.raw_scores(test.table), hasattr(model.estimator_, "predict_proba"), untouched
