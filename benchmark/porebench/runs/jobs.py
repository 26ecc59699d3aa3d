"""Planning: which jobs a command stands for, and the keys under which their results are stored."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ..core.budgets import PRETRAINED
from ..core.code_version import HARNESS_COMPONENTS, OUTPUT_VERSION, Versions, get_versions, list_version_keys
from ..core.console import note
from ..core.files import Stamp, digest
from ..data.items import Content, Item
from ..plugins.detector import Detector, Settings
from ..plugins.registry import Assigned, Method
from ..store.outdated import readings_of
from ..store.records import Origin, Published, Reading, as_text
from ..store.roles import TRAIN, Role
from ..store.runfile import sources_digest
from .named_files import NamedFiles, content_of, named_files
from .protocol import Protocol
from .splits import Items, ResolvedProtocol, Split


def code_version(method: Method) -> str:
    harness = {name: version for name, version in method.components.items() if name in HARNESS_COMPONENTS}
    return digest(method.version, list_version_keys(harness), OUTPUT_VERSION)


def derive_training_seed(seed: int, fold: int) -> int:
    """A seed in [0, 2**31) for each fold, so that the folds are independent trainings. Fold 1 keeps `seed`."""
    return seed if fold == 1 else int(digest(seed, fold), 16) % 2**31


@dataclass(frozen=True)
class Job:
    """One method on one fold with one seed. Its split holds only the images that the method uses."""

    key: str
    weights: str | None
    method: str
    version: str
    settings: dict[str, Any]  # its own; `parent` has the parent's
    budget: str
    seed: int
    protocol: Protocol
    split: Split
    origin: Origin
    contents: Mapping[Path, Content]
    sources: tuple[Stamp, ...]
    protocol_file: Stamp
    searched: dict[str, Any] | None = None
    inputs: str = ""  # as in `Record`
    named: NamedFiles = field(default_factory=dict)
    data_code: str = ""  # `data_code_version` of its images
    parent: Job | None = None
    target_validation: bool = False  # whether `fit` validates on the target sensor's labelled images
    components: Versions = field(default_factory=dict)  # as in `Record`
    fitting_key: str = ""  # a digest of the fitted lineage without its post-processing, which a child depends on

    @property
    def training_seed(self) -> int:
        """The seed of the random generators, and of `Training`."""
        return derive_training_seed(self.seed, self.split.fold) if self.split.train else self.seed

    def list_lineage(self) -> list[Job]:
        """This job, and then each parent's."""
        return [self, *(self.parent.list_lineage() if self.parent else ())]

    def __str__(self) -> str:
        words = [self.method, as_text(self.recorded_settings())]
        if self.split.train_limit:
            words.append(f"on {self.split.train_limit} images")
        if self.origin.folds > 1:
            words.append(f"fold {self.split.fold}")
        if self.seed:
            words.append(f"seed {self.seed}")
        return " ".join(filter(None, words))

    def recorded_settings(self) -> dict[str, Any]:
        """Its settings and its parent's, as `--set` takes them."""
        return _with_inherited(self.settings, self.parent)

    def items(self) -> list[Item]:
        return list(chain(*self.split.roles().values(), self.split.unlabelled))

    def scored_roles(self) -> dict[Role, Items]:
        return {role: items for role, items in self.split.roles().items() if role != TRAIN}

    def provenance(self) -> dict[str, bytes]:
        """The members of a run's file that say where its inputs lay."""
        # A sensor is stored as it was stated, so that it has the same digest when it is read back.
        adapter = TypeAdapter(list[Item])
        lists = [adapter.dump_json(list(items), exclude_unset=True) for items in self.scored_roles().values()]
        items = [(item, self.contents[item.image]) for item in self.items()]
        readings = readings_of(self.protocol_file, items)
        return {
            "sources.json": json.dumps(self.sources).encode(),
            "readings.json": TypeAdapter(dict[str, Reading]).dump_json(readings),
        } | {f"sets/{number}/images.json": text for number, text in enumerate(lists)}

    def published(self, test_set: str, parameters: Settings) -> Published | None:
        """The protocol's figure for this method that fits its parameters most closely. Never for stand-ins."""
        fitting = [
            figure
            for figure in self.protocol.published
            if (figure.method, figure.test_set) == (self.method, test_set)
            and all(parameters.get(key) == value for key, value in figure.settings.items())
        ]
        return None if self.origin.synthetic else max(fitting, key=lambda f: len(f.settings), default=None)


def _with_inherited(settings: Settings, parent: Job | None) -> dict[str, Any]:
    if parent is None:
        return dict(settings)
    return {**settings, **{f"{parent.method}.{key}": value for key, value in parent.recorded_settings().items()}}


def for_fitting(cls: type[Detector], settings: Settings) -> dict[str, Any]:
    """The settings that `fit` sees. Post-processing stays at its defaults there, so it cannot change weights."""
    return {key: v for key, v in settings.items() if key not in cls.postprocessing}


def why_skipped(method: Method, protocol: Protocol) -> str | None:
    if method.needs_training() and not protocol.trainable():
        return f"it learns, and {protocol.name} has no training images"
    if method.uses_target_labels() and not protocol.target:
        return f"it needs labels of a target sensor, and {protocol.name} is not a cross-sensor protocol"
    return None


def plan_job(
    resolved: ResolvedProtocol,
    full: Split,
    method: Method,
    assigned: Assigned,
    budget: str,
    seed: int,
    searched: dict[str, Any] | None = None,
) -> Job:
    """The job of a method on the fold `full`. `searched` is its place in a grid."""
    cls = method.cls
    if method.is_pretrained():
        budget = PRETRAINED
    learns, lineage_learns = cls.learns() and bool(full.train), method.learns() and bool(full.train)
    split = resolved.with_unlabelled(full, budget) if learns and cls.uses_unlabelled else full.under(budget)
    split = replace(split, train=split.train if lineage_learns else ())
    split = replace(split, tests=_filter_leaked_test_sets(resolved, split, method))
    parent = None
    if method.parent:
        parent = plan_job(resolved, full, method.parent, assigned.parent or Assigned(), budget, seed)
    # A value that is the default anyway changes nothing, unless it keeps tuning from choosing another.
    defaults = cls.parameters(budget)
    settings = {key: value for key, value in sorted(assigned.own.items()) if value != defaults[key] or key in cls.tune}
    named = named_files(cls, budget, settings)

    weights, target_validation = None, learns and bool(split.target) and budget in cls.target_validation_budgets
    if learns:
        fitting_inputs = for_fitting(cls, settings), content_of(for_fitting(cls, named))
        fitting = code_version(method), *fitting_inputs, budget, derive_training_seed(seed, split.fold)
        training_data = _training_data(resolved, split.for_fit(target_validation), cls)
        weights = digest(fitting, parent and parent.fitting_key, training_data)
    items = [*chain(*split.roles().values()), *split.unlabelled]
    data_code = data_code_version(items)
    inputs = [content_of(named), data_code, parent.inputs if parent else ""]
    files = [*method.files, *chain(*named.values())]
    job = make_job(
        resolved,
        split,
        method=cls.name,
        version=code_version(method),
        files=[*files, *(parent.sources if parent else ())],
        settings=settings,
        budget=budget,
        seed=seed if lineage_learns else 0,
        weights=weights,
        searched=searched,
        inputs=digest(inputs) if any(inputs) else "",
        parent=parent,
    )
    return replace(
        job,
        named=named,
        data_code=data_code,
        target_validation=target_validation,
        components={**method.components, **_get_data_versions(items), **(parent.components if parent else {})},
        fitting_key=digest(weights, for_fitting(cls, settings), job.inputs, parent and parent.fitting_key),
    )


def _training_data(resolved: ResolvedProtocol, split: Split, cls: type[Detector]) -> str:
    """A digest of all that `fit` is given: images, labels, and the yardstick that it validates by."""
    contents, protocol = resolved.contents, resolved.protocol
    labelled = (split.train, split.validation, split.target if cls.uses_target_labels else ())
    return digest(
        [contents.key(items) for items in labelled],
        contents.key(split.unlabelled, labels=False),
        data_code_version(chain(*labelled, split.unlabelled)),
        protocol.yardsticks()[0],
        bool(protocol.target),
    )


def data_code_version(items: Iterable[Item]) -> str:
    """A digest of the harness's code that makes or alters these images. It is empty if there is none."""
    versions = _get_data_versions(items)
    return digest(list_version_keys(versions)) if versions else ""


def _get_data_versions(items: Iterable[Item]) -> Versions:
    components = set()
    for item in items:
        if item.sensor or item.generated:
            components.add("sensors")
        if item.generated:
            components.add("generator")
    return get_versions(components)


def make_job(
    resolved: ResolvedProtocol,
    split: Split,
    *,
    method: str,
    version: str,
    files: Sequence[Stamp],
    settings: dict[str, Any],
    budget: str,
    seed: int = 0,
    weights: str | None = None,
    searched: dict[str, Any] | None = None,
    inputs: str = "",
    parent: Job | None = None,
) -> Job:
    """A job with its key. `files` are those that it depends on, besides the protocol and the data."""
    protocol, roles = resolved.protocol, split.roles()
    contents = {item.image: resolved.contents[item.image] for item in chain(*roles.values(), split.unlabelled)}
    labelled = (stamp for item in chain(*roles.values()) for stamp in contents[item.image].files)
    unlabelled = (stamp for item in split.unlabelled for stamp in contents[item.image].files[:1])
    sources = tuple(sorted({resolved.file, *files, *labelled, *unlabelled}))
    origin = Origin(
        protocol=protocol.name,
        aliases=protocol.aliases,
        definition=protocol.definition(),
        data="+".join(sorted(resolved.datasets)),
        content=resolved.digest,
        synthetic=resolved.synthetic,
        folds=len(resolved.splits),
        sources=sources_digest(sources),
    )
    scored = {str(role): resolved.contents.key(items) for role, items in roles.items() if role != TRAIN}
    where = (origin.definition, origin.data, origin.synthetic, split.fold, scored)
    recorded, parent_key = _with_inherited(settings, parent), parent and parent.fitting_key
    key = digest(method, version, recorded, budget, seed, weights, searched, where, *filter(None, [inputs, parent_key]))
    return Job(
        key=key,
        weights=weights,
        method=method,
        version=version,
        settings=settings,
        budget=budget,
        seed=seed,
        protocol=protocol,
        split=split,
        origin=origin,
        contents=contents,
        sources=sources,
        protocol_file=resolved.file,
        searched=searched,
        inputs=inputs,
        parent=parent,
    )


def _filter_leaked_test_sets(resolved: ResolvedProtocol, split: Split, method: Method) -> dict[str, Any]:
    """The test sets that hold no image whose labels the method or a parent learned from."""
    cls, seen, fair = method.cls, method.get_seen_images(), {}
    for name, (test, items) in split.tests.items():
        contents = [resolved.contents[item.image] for item in items]
        if test.overlaps == "target" and method.uses_target_labels():
            note(f"{cls.name}: test set {name} is skipped, since the method trains on some of its images")
        elif any(seen & each.marks() for each in contents):
            note(f"{cls.name}: {name} of fold {split.fold} is skipped, since the weights were trained or tuned on it")
        else:
            fdr = test.published_fdr_of.get(cls.name, test.published_fdr)
            fair[name] = test.model_copy(update={"published_fdr": fdr}), items
    return fair
