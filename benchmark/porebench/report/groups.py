"""Which stored runs make one row."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from ..core.files import digest
from ..scoring.criteria import Criteria, Criterion, parsed
from ..scoring.curves import Curve, Sweep, Yardstick, curve
from ..store.records import Origin, Record, Tested, as_text
from ..store.roles import Role, ThresholdSource
from ..store.runfile import Run


class Block(NamedTuple):
    """A test set: what the rows of one table, or the curves of one panel, have in common."""

    protocol: str
    data: str
    synthetic: bool
    data_id: str
    test_set: str

    @classmethod
    def of(cls, origin: Origin, test_set: str) -> Block:
        return cls(origin.protocol, origin.data, origin.synthetic, origin.definition[:4] + origin.content[:6], test_set)

    def whole_protocol(self) -> Block:
        """What the test sets of one protocol on the same data share."""
        return self._replace(test_set="test")

    def title(self, others: Iterable[Block] = ()) -> str:
        """With the data's id, if one of `others` would have the same title."""
        twin = any(other != self and other._replace(data_id=self.data_id) == self for other in others)
        data = f"synthetic {self.data}" if self.synthetic else self.data
        if twin:
            data += f" {self.data_id}"
        name = self.protocol if self.test_set == "test" else f"{self.protocol}, {self.test_set}"
        return f"{name} ({data})"


@dataclass
class Group:
    """One method version, budget and parameter set on one test set: its runs differ in fold and seed alone."""

    block: Block
    runs: list[Run]
    tag: str = ""  # what tells it from the method's other rows, as `naming` sets it
    shown_as: str | None = None  # the user's name for it
    place: int = 0  # where the user wants it; rows of equal place stand best first

    @property
    def record(self) -> Record:
        return self.runs[0].record

    @property
    def folds(self) -> set[int]:
        return {run.record.fold for run in self.runs}

    @property
    def reference(self) -> bool:
        return any(run.record.frozen for run in self.runs)

    @property
    def trained(self) -> bool:
        """Whether chance in training may be behind it. Nothing says that it is not, for imported detections."""
        return self.record.training_images > 0 or self.record.imported()

    @property
    def shares_initialisation(self) -> bool:
        """Whether several runs were trained with one random seed, as the folds of a seed were in 0.2.0."""
        records = [run.record for run in self.runs if not run.record.imported()]
        seeds = {record.seed if record.training_seed is None else record.training_seed for record in records}
        return len(seeds) < len(records)

    def on_folds(self, folds: set[int]) -> Group:
        return replace(self, runs=[run for run in self.runs if run.record.fold in folds])

    def can_give(self, criterion: str) -> bool:
        """A reference run has no detections to score by a new criterion."""
        return criterion in self.tests[0].points or not self.reference

    @cached_property
    def tests(self) -> list[Tested]:
        return [next(t for t in run.record.tests if t.name == self.block.test_set) for run in self.runs]

    def settings(self) -> str:
        """What differs from the published method. A grid's winner may differ from fold to fold."""
        by_fold = {run.record.fold: as_text(run.record.changed) for run in self.runs}
        if len(set(by_fold.values())) == 1:
            return as_text(self.record.changed)
        return "; ".join(f"fold {fold}: {text or 'defaults'}" for fold, text in by_fold.items())

    def criteria(self, asked: Criteria) -> list[str]:
        return list(map(str, parsed(asked)) if asked else self.tests[0].points)

    @cached_property
    def scored(self) -> bool:
        """Whether it has a curve. Imported scores make one even where the protocol picks no threshold."""
        test = self.tests[0]
        return (
            test.threshold_from is not ThresholdSource.NONE
            or len(self.curve(self.runs[0], next(iter(test.points))).thresholds) > 2
        )

    def sweeps(self, run: Run, role: Role, criterion: str) -> list[Sweep]:
        stored = run.detections(role)
        yardstick = Yardstick(Criterion.parse(criterion), run.record.border, run.record.averaging)
        return yardstick.sweeps(stored.found, stored.truths)

    def curve(self, run: Run, criterion: str, *, exact: bool = False) -> Curve:
        """A run's curve. A reference run keeps only some of its points, also when `exact`."""
        number = [test.name for test in run.record.tests].index(self.block.test_set)
        stored = list(run.record.tests[number].points)
        if criterion in stored and (run.record.frozen or not exact):
            return run.curve(number, stored.index(criterion))
        return curve(self.sweeps(run, Role.test(self.block.test_set), criterion), run.record.averaging)


def _method_key(run: Run) -> tuple[object, ...]:
    record = run.record
    return record.method, record.version, record.budget, record.train_limit, grid_key(record), run.outdated, run.release


def grid_key(record: Record) -> str | None:
    """What the runs of one grid share: the names that it searches, and the settings that it holds fixed."""
    if record.searched is None:
        return None
    fixed = {key: value for key, value in record.settings.items() if key not in record.searched}
    return digest(sorted(record.searched), fixed)


def _configuration(record: Record) -> str:
    return repr(record.settings) + record.inputs


def winners(runs: Iterable[Run]) -> set[str]:
    """The ids of the grid runs whose parameters did best on validation.

    Each fold picks its own, since one fold's validation images are another's test images.
    """
    searches: dict[object, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if (record := run.record).searched is not None:
            search = Block.of(record.origin, ""), _method_key(run), record.fold
            searches[search][_configuration(record)].append(record)
    best = (
        max((search[key] for key in sorted(search)), key=lambda seeds: fmean(r.validation_f or 0 for r in seeds))
        for search in searches.values()
    )
    return {record.id for seeds in best for record in seeds}


def grouped(runs: Sequence[Run], *, whole_grid: bool = False) -> list[Group]:
    """`runs` as rows. Of a grid only the winner is taken, unless `whole_grid`."""
    best = winners(runs)
    rows: dict[tuple[Block, object], dict[tuple[int, int], Run]] = defaultdict(dict)
    for run in runs:
        record = run.record
        only_winner = record.searched is not None and not whole_grid
        if only_winner and record.id not in best:
            continue
        for test in record.tests:
            row = _method_key(run), None if only_winner else _configuration(record)
            rows[Block.of(record.origin, test.name), row][record.fold, record.seed] = run
    return [Group(block, [members[key] for key in sorted(members)]) for (block, _), members in rows.items()]
