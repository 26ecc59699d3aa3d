"""What a row is called, and which rows a name means.

A row's name is its method's, and then what tells it from the method's other rows, as in `deeppore:width=0.5`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..core.errors import PorebenchError, first_few, unknown
from ..store.records import as_text
from ..store.runfile import Run
from .groups import Group, grouped
from .measuring import variant_of


@dataclass(frozen=True)
class Naming:
    """The user's names for rows, and the rows that come first."""

    rename: Mapping[str, str] = field(default_factory=dict)
    order: Sequence[str] = ()


AS_STORED = Naming()


def named_rows(runs: Sequence[Run], naming: Naming = AS_STORED) -> list[Group]:
    """`runs` as rows, each with its tag, and with the name and the place that `naming` gives it."""
    groups = grouped(runs)
    families = defaultdict(list)
    for group in groups:
        families[group.block.whole_protocol(), group.record.method, group.record.budget].append(group)
    for family in families.values():
        _tag(family)
    for name, new in naming.rename.items():
        if not new.strip():
            raise PorebenchError(f"--rename {name} needs a name that is not empty")
        for group in plainest(name, groups):
            group.shown_as = new
    for place, name in enumerate(naming.order, -len(naming.order)):  # every other row keeps place 0
        for group in plainest(name, groups):
            group.place = min(group.place, place)
    if naming.rename:
        labels = Counter((group.block, group.record.budget, variant_of(group).label) for group in groups)
        if twice := [label for (*_, label), count in labels.items() if count > 1]:
            raise PorebenchError(f"--rename would call two rows {twice[0]!r}; give each a name of its own")
    return groups


def _chosen(group: Group) -> list[str]:
    """What the user asked for. A grid's winner is not called by its values, which can differ from fold to fold."""
    record = group.record
    words = [as_text({key: value}) for key, value in record.settings.items() if key not in (record.searched or {})]
    return words if record.searched is None else [*words, "grid"]


def untagged_choices(group: Group) -> list[str]:
    """What the user asked for, and the row's name does not show."""
    return [] if group.shown_as else [word for word in _chosen(group) if f":{word}:" not in f":{group.tag}:"]


def _limit(group: Group) -> list[str]:
    return [f"{group.record.train_limit}-images"] if group.record.train_limit else []


def without_limit(group: Group) -> str:
    """Its tag, less the number of training images."""
    return ":".join(word for word in group.tag.split(":") if word not in _limit(group))


def _status(group: Group) -> list[str]:
    words = group.reference and "reference", group.runs[0].outdated and "outdated", group.runs[0].release
    return [word for word in words if word]


_TELLTALES: tuple[Callable[[Group], list[str]], ...] = (
    _chosen,
    _status,
    lambda group: [group.record.version[:8]],
    lambda group: [group.record.id[:8]],
)


def _tag(family: Sequence[Group]) -> None:
    """Tell one method's rows apart, by as little as will do. Fewer training images always show."""
    for words_of in _TELLTALES:
        alike = defaultdict(list)
        for group in family:
            alike[group.tag].append(group)
        for twins in alike.values():
            if len({(group.block, group.record.train_limit) for group in twins}) < len(twins):  # two in one table
                shared = set.intersection(*(set(words_of(group)) for group in twins))
                for group in twins:
                    _add_to_tag(group, [word for word in words_of(group) if word not in shared])
    for group in family:
        _add_to_tag(group, _limit(group))


def _add_to_tag(group: Group, words: Sequence[str]) -> None:
    group.tag = ":".join(filter(None, (group.tag, *words)))


def _words_in(name: str, group: Group) -> set[str] | None:
    """What `name` asks for beyond the group's method. None if it names another."""
    method = group.record.method
    if name != method and not name.startswith(f"{method}:"):
        return None
    return set(name.removeprefix(method).split(":")) - {""}


def matching(name: str, groups: Sequence[Group]) -> list[Group]:
    """The rows of the method that `name` starts with, which have every setting, budget or mark that it adds."""

    def fits(group: Group) -> bool:
        if (wanted := _words_in(name, group)) is None:
            return False
        changed = (as_text({key: value}) for key, value in group.record.changed.items())
        words = [
            group.record.budget,
            *changed,
            *_limit(group),
            *(word for words_of in _TELLTALES for word in words_of(group)),
        ]
        return wanted <= set(":".join(words).split(":"))

    if found := list(filter(fits, groups)):
        return found
    raise unknown("method or row of the stored runs", name, {variant_of(group).label for group in groups})


def plainest(name: str, groups: Sequence[Group]) -> list[Group]:
    """Of the rows that match, those whose tag holds nothing more than `name` does, if there are any."""
    found = matching(name, groups)
    return [group for group in found if set(group.tag.split(":")) - {""} <= (_words_in(name, group) or set())] or found


def ambiguous(name: str, groups: Sequence[Group]) -> PorebenchError:
    """The error for a name that should have meant only one of `groups`."""
    several_budgets = len({group.record.budget for group in groups}) > 1
    names = [variant_of(group).label + (f":{group.record.budget}" if several_budgets else "") for group in groups]
    return PorebenchError(f"{name} could mean several rows; write one of {first_few(names, 8)}")
