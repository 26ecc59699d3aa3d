"""The docs' lists of methods, protocols, published figures, commands and functions, from the code itself."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial

import click
import pandas as pd

import porebench
from porebench.cli import porebench as command_line
from porebench.plugins.registry import Registry
from porebench.runs.protocol import built_in, find_protocol
from porebench.store.records import as_text


def methods() -> str:
    registry, parts = Registry(), []
    for name in sorted(registry.names(), key=lambda n: (not registry.get(n).cls.in_all, n)):
        cls = registry.get(name).cls
        if not cls.__module__.startswith("porebench_methods."):
            continue
        shared = porebench.Network.parameters().items() if issubclass(cls, porebench.Network) else ()
        own = dict(parameter for parameter in cls.parameters().items() if parameter not in shared)
        tuned = ", ".join(f"`{key}`" for key in cls().candidates())
        facts = [
            f"Family: {cls.family()}{'; part of `all`' * cls.in_all}.",
            cls.citation and f"Follows: {cls.citation}.",
            own and f"Parameters: `{as_text(own)}`.",
            *(f"At `{budget}`: `{as_text(dict(changes))}`." for budget, changes in cls.budgets.items()),
            tuned and f"Tuned on validation: {tuned}.",
            *(f"Assumed: {each}" for each in cls.assumed),
        ]
        parts.append(f"### `{name}`\n\n{cls.__doc__}\n\n" + "\n".join(f"- {fact}" for fact in facts if fact))
    return "\n\n".join(parts)


def protocols() -> str:
    by_name = {protocol.name: protocol for protocol in built_in().values()}
    return "\n\n".join(
        f"### {p.name}\n\n{p.summary}.\n\n- Source: {p.source}." + "".join(f"\n- {each}" for each in p.assumptions)
        for p in map(by_name.__getitem__, porebench.list_protocols()["name"])
    )


def published(*names: str) -> pd.DataFrame:
    """The papers' F figures that these protocols' files hold, best first."""
    rows = []
    for protocol in (find_protocol(name)[0] for name in names):
        for test in protocol.test:
            figures = sorted((each for each in protocol.published if each.test_set == test), key=lambda each: -each.f)
            cells = (f"`{f'{each.method} {as_text(each.settings)}'.strip()}` {each.f:.2f}" for each in figures)
            rows.append((protocol.name, test, ", ".join(cells)))
    return pd.DataFrame(rows, columns=["Protocol", "Test set", "Published F"])


def _commands(group: click.Group, path: str) -> Iterator[tuple[str, click.Command]]:
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from _commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def commands() -> pd.DataFrame:
    rows = []
    for path, command in _commands(command_line, "porebench"):
        context = click.Context(command)
        arguments = [p.make_metavar(context) for p in command.params if isinstance(p, click.Argument)]
        options = " ".join(f"`{p.opts[0]}`" for p in command.params if isinstance(p, click.Option))
        rows.append((f"`{' '.join([path, *arguments])}`", (command.help or "").partition("\n")[0], options))
    return pd.DataFrame(rows, columns=["Command", "What it does", "Options"])


def api() -> pd.DataFrame:
    functions = inspect.getmembers(porebench, inspect.isfunction)
    rows = [(f"`{name}`", (inspect.getdoc(function) or "").partition("\n")[0]) for name, function in functions]
    return pd.DataFrame(rows, columns=["Function", "What it does"])


PARTS: dict[str, Callable[[], str | pd.DataFrame]] = {
    "methods": methods,
    "protocols": protocols,
    "published-survey": partial(published, "I", "II", "III", "IV", "V", "VI", "VII", "VIII"),
    "published-iiti": partial(published, "IITI"),
    "commands": commands,
    "api": api,
}
