"""The error that stands for a user's mistake, and the wording that such errors share."""

import difflib
from collections.abc import Iterable, Sequence


class PorebenchError(Exception):
    """Something that the user can mend. The message is one line that names the cause and the remedy."""


def unknown(kind: str, name: str, known: Iterable[str]) -> PorebenchError:
    """The error for a name that is not among `known`, with the nearest one as a suggestion."""
    names = {candidate.lower(): candidate for candidate in known}
    if close := difflib.get_close_matches(name.lower(), names, n=1):
        return PorebenchError(f"unknown {kind} {name!r}; did you mean {names[close[0]]!r}?")
    remedy = f"choose from {', '.join(sorted(names.values()))}" if names else "there are none"
    return PorebenchError(f"unknown {kind} {name!r}; {remedy}")


def first_few(names: Sequence[object], most: int = 3) -> str:
    """The first few of `names`, and a count of the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest


def one_line(error: BaseException) -> str:
    """Any exception as a single line, with its type unless it is one of ours."""
    text = " ".join(str(error).split())
    return text if isinstance(error, PorebenchError) else f"{type(error).__name__}: {text}"
