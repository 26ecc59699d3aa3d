"""A protocol applied to data: the images in each role, checked for overlap."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from ..core.errors import PorebenchError
from ..core.files import PathLike, Stamp, digest, natural
from ..data.catalogue import data_name, open_data, registered
from ..data.datasets import Dataset
from ..data.items import Contents, Item
from ..data.standins import STAND_INS
from ..store.roles import TARGET, TRAIN, UNLABELLED, VALIDATION, Role
from .protocol import Folds, Protocol, Selection, TestSet, find_protocol

Items = Sequence[Item]
DataPaths = Mapping[str, PathLike | None]
QUICK_VALIDATION, QUICK_UNLABELLED = 30, 150


@dataclass(frozen=True)
class Split:
    fold: int  # from 1
    train: Items
    validation: Items
    target: Items
    tests: Mapping[str, tuple[TestSet, Items]]
    unlabelled: Items = ()
    train_limit: int | None = None  # set where `train` is only a part of the protocol's

    def roles(self) -> dict[Role, Items]:
        """The labelled roles that have images."""
        tests = {Role.test(name): items for name, (_, items) in self.tests.items()}
        roles = {TRAIN: self.train, VALIDATION: self.validation, TARGET: self.target} | tests
        return {role: items for role, items in roles.items() if items}

    def training_on(self, count: int | None, seed: int) -> Split:
        """With `count` of the training images, drawn by `seed`. A larger draw holds every smaller one."""
        if count is None:
            return self
        drawn = np.random.default_rng(seed).permutation(len(self.train))[:count]
        return replace(self, train=[self.train[index] for index in sorted(drawn.tolist())], train_limit=count)

    def for_fit(self, target_validation: bool) -> Split:
        """The split as `fit` receives it. With `target_validation`, the target's labelled images validate."""
        return replace(self, validation=self.target) if target_validation else self

    def under(self, budget: str) -> Split:
        if budget != "quick":
            return self
        return replace(
            self,
            validation=_spread(self.validation, QUICK_VALIDATION),
            target=_spread(self.target, QUICK_VALIDATION),
            unlabelled=_spread(self.unlabelled, QUICK_UNLABELLED),
        )


class ResolvedProtocol:
    """A protocol with its data: every fold's split, and the content of every labelled image."""

    def __init__(self, protocol: PathLike, data: DataPaths | None = None, synthetic: bool = False) -> None:
        self.protocol, file = find_protocol(protocol)
        self.file = Stamp.of(file)
        given = {data_name(name): path for name, path in (data or {}).items()}
        if folds := self.protocol.folds:
            name = folds.data or _only_data(self.protocol, given)
            self.datasets = open_data([name], given, synthetic)
            self.splits = self._folds(folds, name)
        else:
            self.datasets = open_data({s.data for s in self.protocol.selections()}, given, synthetic)
            self.splits = [self._single()]
        self.synthetic = any(dataset.synthetic for dataset in self.datasets.values())
        self.contents = Contents()
        self.digest = digest([{str(r): self.contents.key(i) for r, i in s.roles().items()} for s in self.splits])
        for split in self.splits:
            self._refuse_overlap(split)

    def chosen(self, folds: int | Sequence[int] | None) -> list[Split]:
        wanted = [folds] if isinstance(folds, int) else folds or ()
        for fold in wanted:
            if not 1 <= fold <= len(self.splits):
                raise PorebenchError(f"--fold {fold}: {self.protocol.name} has folds 1 to {len(self.splits)}")
        return [split for split in self.splits if not wanted or split.fold in wanted]

    def train_limits(self, counts: Sequence[int | str]) -> list[int | None]:
        """Numbers of training images as the user gave them, checked. None stands for all the images."""
        sizes = {len(split.train) for split in self.splits}
        limits: list[int | None] = []
        for text in (str(count).strip() for count in counts):
            if not min(sizes):
                raise PorebenchError(f"{self.protocol.name} has no training images; leave out --train-images")
            if text == "all" or set(map(str, sizes)) == {text}:
                limits.append(None)
            elif text.isdecimal() and 0 < int(text) < min(sizes):
                limits.append(int(text))
            else:
                raise PorebenchError(f"--train-images takes numbers from 1 to {min(sizes) - 1} or `all`, not {text!r}")
        return list(dict.fromkeys(limits)) or [None]

    def with_unlabelled(self, split: Split, budget: str) -> Split:
        """The split under `budget`, with its unlabelled pool. Only methods that use the pool need it to exist."""
        if not self.protocol.unlabelled:
            split = split.under(budget)
            return replace(split, unlabelled=split.target or split.validation)
        split = replace(split, unlabelled=self._select(self.protocol.unlabelled)).under(budget)
        self._refuse_overlap(split)
        return split

    def _select(self, selection: Selection) -> list[Item]:
        dataset = self.datasets[selection.data]
        subsets = [selection.subset] if isinstance(selection.subset, str) else selection.subset
        pool = dataset.annotated if selection.annotated else _other_fingers(dataset)
        items = [item for item in pool if not subsets or item.subset in subsets]
        by_text = selection.order == "lexicographic"
        items.sort(key=lambda item: ([item.name], "") if by_text else natural(item.name))
        needed = selection.of or selection.skip + (selection.first or selection.last or 1)
        absent = set(subsets) - {item.subset for item in items}
        if absent or len(items) < needed or (selection.of and len(items) > needed):
            kind = " and ".join(sorted(absent) or subsets) or ("annotated" if selection.annotated else "unannotated")
            remedy = f"register the right folder with `porebench data add {dataset.name} PATH`"
            remedy += "" if selection.annotated else " and --group, to tell the annotated fingers' images apart"
            remedy += ", or use --synthetic" if set(self.datasets) <= set(STAND_INS) else ""
            raise PorebenchError(
                f"protocol {self.protocol.name} needs {needed} {kind} images of {dataset.name}, "
                f"and found {0 if absent else len(items)}; {remedy}"
            )
        items = items[selection.skip :][: selection.first][-(selection.last or 0) :]
        return [replace(item, sensor=self.protocol.sensors.get(selection.sensor or "")) for item in items]

    def _single(self) -> Split:
        protocol = self.protocol
        train, validation, target = (
            self._select(role) if role else [] for role in (protocol.train, protocol.validation, protocol.target)
        )
        if train and not validation:
            held = {_finger(item) for item in train[-max(2, -(-len(train) // 20)) :]}
            validation = [item for item in train if _finger(item) in held]
            train = [item for item in train if _finger(item) not in held]
            if not train:
                raise PorebenchError(
                    f"{protocol.name}: holding out validation images leaves none to train on; add more"
                )
        return Split(1, train, validation, target, {name: (t, self._select(t)) for name, t in protocol.test.items()})

    def _folds(self, folds: Folds, data: str) -> list[Split]:
        parts = [self._select(Selection(data=data, subset=subset, of=folds.of)) for subset in folds.subsets]
        if not parts:
            fingers = defaultdict(list)
            for item in self._select(Selection(data=data)):
                fingers[_finger(item)].append(item)
            if len(fingers) < folds.count:
                raise PorebenchError(
                    f"{folds.count} folds need as many fingers, and {data} has {len(fingers)}; add more"
                )
            parts = [[] for _ in range(folds.count)]
            for impressions in sorted(fingers.values(), key=len, reverse=True):
                min(parts, key=len).extend(impressions)
        splits = []
        for k, part in enumerate(parts):
            train = [item for other in parts if other is not part and other is not parts[k - 1] for item in other]
            splits.append(Split(k + 1, train, parts[k - 1], [], {"test": (TestSet(data=data), part)}))
        return splits

    def _refuse_overlap(self, split: Split) -> None:
        """Roles share no image and no finger, except test sets among themselves and what a test set declares."""
        roles = split.roles() | {UNLABELLED: split.unlabelled}
        allowed = {(Role.parse(t.overlaps), Role.test(name)) for name, (t, _) in split.tests.items() if t.overlaps}
        self.contents.read(chain(*roles.values()))
        owners: dict[object, dict[Role, Item]] = defaultdict(dict)
        for role, items in roles.items():
            for item in items:
                marks = {"the same image": self.contents[item.image].pixels, "the same finger": _finger(item)}
                for relation, mark in marks.items():
                    for other, twin in owners[mark].items():
                        both_tests = other.is_test and role.is_test
                        if other != role and not both_tests and (other, role) not in allowed:
                            raise PorebenchError(
                                f"protocol {self.protocol.name}: {other} and {role} overlap, since {twin} and "
                                f"{item} are {relation}; remove one, or change the split"
                            )
                    owners[mark].setdefault(role, item)


def _finger(item: Item) -> tuple[str, str | Path]:
    return item.data, item.image if item.finger is None else item.finger


def _other_fingers(dataset: Dataset) -> Items:
    annotated = set(map(_finger, dataset.annotated))
    return [item for item in dataset.unlabelled if _finger(item) not in annotated]


def _spread(items: Items, most: int) -> Items:
    return items if len(items) <= most else [items[i * len(items) // most] for i in range(most)]


def _only_data(protocol: Protocol, given: DataPaths) -> str:
    names = list(given or registered())
    if len(names) != 1:
        raise PorebenchError(f"{protocol.name} runs on one data set; name it with --data NAME or --data NAME=PATH")
    return names[0]
