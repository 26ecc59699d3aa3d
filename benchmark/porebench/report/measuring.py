"""From a group of runs to its row: what it is, and its figures under a criterion."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from statistics import fmean

import numpy as np

from ..core.pores import Array
from ..scoring.curves import COUNTS, combine, curve, terms
from ..scoring.intervals import Fold, compute_f_interval
from ..store.records import FailedJob, Tested, as_text
from ..store.roles import Role, ThresholdSource
from ..store.runfile import Run
from .citations import credit_of
from .groups import Block, Group
from .rows import Basis, Effort, Figures, Row, ThresholdRule, Variant


@dataclass(frozen=True, eq=False)
class Outcome:
    """One run at its operating point."""

    threshold: float | None
    rates: Sequence[float]  # TDR, FDR and F
    reached: bool = True  # whether its curve gets to the FDR that was asked for
    counts: Array | None = None  # (images, 4); there are none off the test curve


@dataclass(frozen=True, eq=False)
class Measured:
    """A row with what lies behind it."""

    row: Row
    group: Group
    outcomes: Sequence[Outcome]  # one for each of the group's runs, or none if it cannot give the criterion
    folds: Sequence[Fold] = ()  # empty if the outcomes have no counts


def measure(group: Group, criterion: str, at_fdr: float | None = None) -> Measured:
    """By the protocol's threshold, or with `at_fdr` off the test curve."""
    source = group.tests[0].threshold_from if at_fdr is None else None
    rule = ThresholdRule(source, at_fdr)
    hole = Figures(criterion, unavailable=True)
    row = Row(group.block, variant_of(group), hole, basis_of(group), effort_of(group), rule, credit=credit_of(group))
    if not group.can_give(criterion):
        return Measured(row, group, ())
    if at_fdr is None:
        outcomes = [_by_protocol(group, *pair, criterion) for pair in zip(group.runs, group.tests, strict=True)]
    else:
        outcomes = [_off_the_curve(group, run, criterion, at_fdr) for run in group.runs]
    figures = _averaged(criterion, outcomes)
    folds = _collect_folds(group, outcomes)
    if folds and figures.f is not None and (interval := compute_f_interval(folds, figures.f)):
        figures = replace(figures, f_low=interval[0], f_high=interval[1])
    rule = replace(rule, unreachable=not all(each.reached for each in outcomes))
    return Measured(replace(row, figures=figures, rule=rule), group, outcomes, folds)


def _collect_folds(group: Group, outcomes: Sequence[Outcome]) -> list[Fold]:
    """The counts of each fold, in fold order. Its newest run states which images show the same finger."""
    counts_by_fold: dict[int, dict[int, Array]] = defaultdict(dict)
    fingers_by_fold: dict[int, Sequence[int]] = {}
    entries = zip((run.record for run in group.runs), group.tests, outcomes, strict=True)
    for record, test, outcome in sorted(entries, key=lambda entry: entry[0].created):
        if outcome.counts is not None:
            counts_by_fold[record.fold][record.seed] = outcome.counts
            fingers_by_fold[record.fold] = test.fingers or range(len(outcome.counts))
    return [
        Fold(counts_by_fold[fold], fingers_by_fold[fold], group.record.averaging) for fold in sorted(counts_by_fold)
    ]


def failed_rows(jobs: Iterable[FailedJob]) -> list[Row]:
    return [
        Row(
            Block.of(job.origin, test_set),
            Variant(job.method, job.budget, as_text(job.settings), error=job.error),
            Figures(criterion),
        )
        for job in jobs
        for test_set in job.test_sets
        for criterion in job.criteria
    ]


def variant_of(group: Group) -> Variant:
    record = group.record
    return Variant(
        method=record.method,
        budget=record.budget,
        settings=group.settings(),
        version=record.version[:8],
        grid_winner=record.searched is not None,
        outdated=group.runs[0].outdated,
        release=group.runs[0].release,
        tag=group.tag,
        shown_as=group.shown_as,
        train_limit=record.train_limit,
    )


def basis_of(group: Group) -> Basis:
    records = [run.record for run in group.runs]
    seeds, protocol_folds = len({record.seed for record in records}), group.record.origin.folds
    return Basis(
        runs=len(records),
        folds=len({record.fold for record in records}),
        protocol_folds=protocol_folds,
        seeds=seeds,
        complete=len(records) == protocol_folds * seeds,
        tuned="; ".join(dict.fromkeys(as_text(record.tuned) for record in records)),
        training_images=round(fmean([record.training_images for record in records])),
        target_labels=group.record.target_labels,
        target_validation=group.record.target_validation,
        overlaps=group.tests[0].overlaps is not None,
        reference=group.reference,
        sensor=group.tests[0].sensor,
    )


def effort_of(group: Group) -> Effort:
    costs = [run.record.cost for run in group.runs]
    return Effort(
        train_flops=_mean_of_known(cost.train_flops for cost in costs),
        train_seconds=_mean_of_known(cost.train_seconds for cost in costs),
        seconds_per_megapixel=_mean_of_known(cost.seconds_per_megapixel for cost in costs),
        parameters=costs[0].parameters,
    )


def _mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _averaged(criterion: str, outcomes: Sequence[Outcome]) -> Figures:
    tdr, fdr, f = zip(*(each.rates for each in outcomes), strict=True)
    thresholds = [each.threshold for each in outcomes]
    counts = [each.counts.sum(axis=0) for each in outcomes if each.counts is not None]
    true, _, detections, truth = np.sum(counts, axis=0).tolist() if counts else [None] * len(COUNTS)
    return Figures(
        criterion,
        true=true,
        detections=detections,
        truth=truth,
        tdr=fmean(tdr),
        fdr=fmean(fdr),
        f=fmean(f),
        tdr_sd=_deviation(tdr),
        fdr_sd=_deviation(fdr),
        f_sd=_deviation(f),
        threshold=None if None in thresholds else _mean_of_known(thresholds),
    )


def _deviation(values: Sequence[float]) -> float | None:
    """The sample standard deviation. `statistics.stdev` works in fractions, and is far slower."""
    if len(values) < 2:
        return None
    mean = fmean(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / (len(values) - 1))


def _by_protocol(group: Group, run: Run, test: Tested, criterion: str) -> Outcome:
    averaging = run.record.averaging
    threshold, counts = _chosen_point(group, run, test, criterion)
    rates = combine(terms(counts, averaging).sum(axis=0), averaging).tolist()
    return Outcome(threshold, rates, counts=counts)


def _off_the_curve(group: Group, run: Run, criterion: str, fdr: float) -> Outcome:
    exact = group.curve(run, criterion, exact=True)
    index, reached = exact.at_fdr(fdr)
    threshold = float(exact.thresholds[index]) if group.scored else None
    return Outcome(threshold, exact.rates[index].tolist(), reached=reached)


def _chosen_point(group: Group, run: Run, test: Tested, criterion: str) -> tuple[float | None, Array]:
    """The threshold by the protocol's rule, and each image's counts. A new criterion is scored here."""
    if point := test.points.get(criterion):
        return point.threshold, np.fromiter(chain.from_iterable(point.counts), int).reshape(-1, len(COUNTS))
    threshold = run.record.default_threshold if test.threshold_from is ThresholdSource.DEFAULT else None
    if role := test.threshold_from.role:
        threshold, _ = curve(group.sweeps(run, role, criterion), run.record.averaging).best()
    return threshold, np.array([each.at(threshold) for each in group.sweeps(run, Role.test(test.name), criterion)])
