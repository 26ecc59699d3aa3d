"""A sheet: one table of text cells, before it is written in a format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from .rows import Basis, Effort, Figures, Variant

MISSING = "-"


@dataclass(frozen=True)
class Column:
    group: str  # a heading shared with its neighbours
    name: str
    cells: Sequence[str]
    numeric: bool = True
    bold: Sequence[bool] = ()
    worse: Sequence[bool] = ()  # significantly, than the best row
    spare: int = 0  # where room is short, the columns with the highest number above 0 go first
    in_words: Sequence[str] = ()  # what a row's remarks say in its place, once it has gone


@dataclass(frozen=True)
class Sheet:
    title: str
    columns: Sequence[Column]  # the first names the row
    notes: Sequence[str] = ()
    remarks: Sequence[Sequence[str]] = ()  # for each row
    budgets: Sequence[str] = ()  # for each row, where they differ
    citations: Sequence[str] = ()
    advice: Sequence[str] = ()  # what to type for more, which has no place in a paper
    footnote_lines: Sequence[str] = ()  # the remarks, once plain text has numbered them

    def with_budget_column(self) -> Sheet:
        if not self.budgets:
            return self
        first, *others = self.columns
        return replace(self, columns=[first, Column("", "budget", self.budgets, False), *others], budgets=())

    def with_remark_column(self) -> Sheet:
        if not any(self.remarks):
            return self
        column = Column("", "notes", ["; ".join(remarks) for remarks in self.remarks], False)
        return replace(self, columns=[*self.columns, column], remarks=())

    def footnotes(self) -> tuple[list[str], list[str]]:
        """The distinct remarks, and for each row the numbers of its own, counted from 1."""
        distinct = list(dict.fromkeys(remark for remarks in self.remarks for remark in remarks))
        numbers = [sorted(distinct.index(remark) + 1 for remark in remarks) for remarks in self.remarks]
        return distinct, [",".join(map(str, own)) for own in numbers] or [""] * len(self.columns[0].cells)

    def without(self, gone: Iterable[Column]) -> Sheet:
        gone = list(gone)
        remarks = [list(each) for each in self.remarks] or [[] for _ in self.columns[0].cells]
        for column in gone:
            for own, words in zip(remarks, column.in_words, strict=False):
                own += [words] if words else []
        kept = [column for column in self.columns if not any(column is each for each in gone)]
        return replace(self, columns=kept, remarks=remarks)

    def transposed(self, corner: str) -> Sheet:
        """With a column for each of its rows. What it says of a row moves into the notes."""
        names, *others = self.with_budget_column().columns
        columns = [
            Column("", name, [c.cells[row] for c in others], bold=[bool(c.bold and c.bold[row]) for c in others])
            for row, name in enumerate(names.cells)
        ]
        said = [f"{name}: {'; '.join(own)}." for name, own in zip(names.cells, self.remarks, strict=False) if own]
        first = Column("", corner, [column.name for column in others], False)
        return Sheet(self.title, [first, *columns], [*self.notes, *said], citations=self.citations, advice=self.advice)

    def narrowed(self, fits: Callable[[Sheet], bool]) -> Sheet:
        """With as few spare columns gone as makes it fit, or else with all of them gone."""
        sheet = self
        while not fits(sheet) and (rank := max(column.spare for column in sheet.columns)):
            sheet = sheet.without(column for column in sheet.columns if column.spare == rank)
        return sheet

    def parts(self, fits: Callable[[Sheet], bool]) -> list[Sheet]:
        """Its columns in runs that fit, each after the first column."""
        names, *others = self.columns
        runs = [[names]]
        for column in others:
            if len(runs[-1]) > 1 and not fits(replace(self, columns=[*runs[-1], column])):
                runs.append([names])
            runs[-1].append(column)
        return [replace(self, columns=run) for run in runs]


def headings(columns: Sequence[Column]) -> list[tuple[str, list[Column]]]:
    """Neighbouring columns under their shared heading."""
    return [(group, list(members)) for group, members in groupby(columns, lambda column: column.group)]


def printable(text: str) -> str:
    """One line, without control characters."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def plain(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)


def number(value: float | None, form: str = ".2f") -> str:
    return MISSING if value is None else format(value, form)


def counted(count: float, thing: str) -> str:
    return f"{count:.0f} {thing}" if count == 1 else f"{count:.0f} {thing}s"


def p_text(p_value: float | None) -> str:
    return "<0.001" if p_value is not None and p_value < 0.001 else number(p_value, ".3f")


def teraflops(effort: Effort) -> str:
    if not effort.train_flops:
        return MISSING
    size = effort.train_flops / 1e12
    return f"{size:.0f}" if size >= 10 else f"{size:#.2g}".rstrip(".")


def budget_of(variant: Variant) -> str:
    return f"{variant.budget} (preview)" if variant.preview else variant.budget


def folds_of(basis: Basis) -> str:
    return f"{basis.folds:.0f}/{basis.protocol_folds:.0f}" if basis.runs else MISSING


def with_spread(figures: Figures) -> str:
    return number(figures.f) if figures.f_sd is None else f"{figures.f:.2f} ± {figures.f_sd:.2f}"
