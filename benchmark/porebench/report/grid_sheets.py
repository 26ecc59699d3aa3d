"""A grid search for people: a line for each configuration."""

from collections.abc import Sequence

from .lines import Line, cost_column, cost_notes, first, lines_by_block, sheet_of, under
from .rows import GridRow
from .sheets import Column, Sheet, number, plain, with_spread


def grid_sheets(rows: Sequence[GridRow]) -> list[Sheet]:
    configurations = {id(each.row): each for each in rows}
    blocks = lines_by_block(each.row for each in rows)
    return [
        _sheet(block.title(blocks), lines, [configurations[id(first(line))] for line in lines])
        for block, lines in blocks.items()
    ]


def _sheet(title: str, lines: list[Line], configurations: list[GridRow]) -> Sheet:
    rows, columns = list(map(first, lines)), []
    for name in configurations[0].searched:
        values = [each.searched[name] for each in configurations]
        if any(value is not None for value in values):
            columns.append(Column("", name, [f"{v:g}" if isinstance(v, float) else plain(v) for v in values]))
    winning = [bool(row.variant.grid_winner) for row in rows]
    columns.append(Column("validation", "F", [number(each.validation_f) for each in configurations], bold=winning))
    for criterion in lines[0]:
        columns.append(Column(criterion, "F", [with_spread(under(criterion, line).figures) for line in lines]))
    if any(row.published.f is not None for row in rows):
        columns.append(Column("published", "F", [number(row.published.f) for row in rows]))
    if any(row.effort.train_flops for row in rows):
        columns.append(cost_column([row.effort for row in rows]))
    columns.append(Column("", "runs", [str(row.basis.runs) for row in rows]))
    return sheet_of(title, lines, columns, ["The winner has the best F on validation.", *cost_notes(rows)])
