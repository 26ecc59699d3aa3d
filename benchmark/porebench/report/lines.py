"""What every table of runs says of its lines besides their figures: once for all of them, or line by line."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..scoring.criteria import BIDIRECTIONAL
from .citations import PAPERS
from .contests import COST_FACTOR
from .groups import Block
from .rows import Basis, Effort, Figures, Row, ThresholdRule, Variant
from .sheets import MISSING, Column, Sheet, budget_of, counted, folds_of, number, teraflops

Line = dict[str, Row]  # one variant under each criterion
_RACES_NOTE = f"Costs more than {COST_FACTOR}-fold apart each have their own best."
COST_NOTE = "Cost: training, in TFLOP."
NO_DETECTIONS = "A reference run keeps no detections to score by another criterion; run its method for that."


def lines_by_block(rows: Iterable[Row]) -> dict[Block, list[Line]]:
    """Neighbouring rows of one variant share a line."""
    blocks: dict[Block, list[Line]] = defaultdict(list)
    for row in rows:
        lines, criterion = blocks[row.block], row.figures.criterion
        if not lines or criterion in lines[-1] or row.variant != first(lines[-1]).variant:
            lines.append({})
        lines[-1][criterion] = row
    return blocks


def first(line: Line) -> Row:
    return next(iter(line.values()))


def under(criterion: str, line: Line) -> Row:
    return line.get(criterion) or Row(first(line).block, first(line).variant, Figures(criterion))


def labelled_sheet(
    title: str,
    variants: Sequence[Variant],
    columns: Sequence[Column],
    remarks: Sequence[Sequence[str]],
    notes: list[str],
) -> Sheet:
    """A sheet with a line for each variant. A budget or a remark that all of them share is said once, below."""
    budgets = list(map(budget_of, variants))
    shared = [remark for remark in remarks[0] if all(remark in own for own in remarks)]
    remarks = [[remark for remark in own if remark not in shared] for own in remarks]
    if len(set(budgets)) == 1:
        budgets, shared = [], [f"budget {budgets[0]}", *shared]
    names = Column("", "method", [variant.label for variant in variants], False)
    notes = [f"Every row: {'; '.join(shared)}.", *notes] if shared else notes
    return Sheet(title, [names, *columns], notes, remarks, budgets)


def sheet_of(
    title: str, lines: Sequence[Line], columns: Sequence[Column], notes: Sequence[str], advice: Sequence[str] = ()
) -> Sheet:
    """`columns`, with all that a reader must know of the runs behind each line."""
    rows, usual = list(map(first, lines)), _usual_rule(lines)
    notes = [f"In percent. Threshold: {usual.text() or 'none'}.", *notes]
    if any(row.figures.unavailable for line in lines for row in line.values()):
        advice = [*advice, NO_DETECTIONS]
    if len(lines) == 1:  # it is the best of nothing
        columns = [replace(column, bold=()) for column in columns]
    remarks = [_remarks(line, usual) for line in lines]
    sheet = labelled_sheet(title, [row.variant for row in rows], columns, remarks, notes)
    return replace(sheet, citations=_citations(rows), advice=advice)


def cost_column(efforts: Sequence[Effort]) -> Column:
    return Column("", "cost", list(map(teraflops, efforts)))


def cost_notes(rows: Sequence[Row]) -> list[str]:
    if any(row.effort.train_flops for row in rows):
        leaders = Counter((row.block, row.variant.budget) for row in rows if row.standing.best)
        return [COST_NOTE, _RACES_NOTE] if any(count > 1 for count in leaders.values()) else [COST_NOTE]
    return ["No training cost was counted."] if any(row.basis.training_images for row in rows) else []


def count_columns(bases: Sequence[Basis]) -> dict[str, Column]:
    """Folds, seeds and training images. Where room is short they become remarks."""

    def column(name: str, cells: Sequence[str], words: Sequence[str]) -> Column:
        return Column("", name, cells, spare=3, in_words=words)

    return {
        "folds": column(
            "folds",
            list(map(folds_of, bases)),
            [f"{folds_of(b)} folds" if b.runs and b.protocol_folds != 1 else "" for b in bases],
        ),
        "seeds": column(
            "seeds",
            [number(b.seeds, ".0f") if b.training_images else MISSING for b in bases],
            [counted(b.seeds or 0, "seed") if b.training_images else "" for b in bases],
        ),
        "images": column(
            "images",
            [number(b.training_images or None, ".0f") for b in bases],
            [counted(b.training_images, "training image") if b.training_images else "" for b in bases],
        ),
    }


def varying_counts(bases: Sequence[Basis]) -> tuple[dict[str, Column], list[str]]:
    """The `count_columns` that differ between rows, and a note with the rest."""
    columns, said = {}, []
    for key, column in count_columns(bases).items():
        usual, *others = [words for words, _ in Counter(filter(None, column.in_words)).most_common()] or [""]
        if others:
            columns[key] = replace(column, in_words=["" if words == usual else words for words in column.in_words])
        if usual:
            said.append(f"{usual} unless shown" if others else usual)
    return columns, [f"Runs: {', '.join(said)}."] if said else []


def _usual_rule(lines: Sequence[Line]) -> ThresholdRule:
    """The commonest of the rules that give a threshold, and reach it."""
    rules = Counter(row.rule for line in lines for row in line.values() if not row.variant.error)
    return max(rules, key=lambda rule: (rule.has_threshold, not rule.unreachable, rules[rule]), default=ThresholdRule())


def _where(remark: str, headings: Sequence[str], line: Line) -> str:
    """A remark with the columns that it holds for, unless that is all of them."""
    return remark if len(headings) == len(line) else f"{remark} ({', '.join(headings)})"


def _unusual_rules(line: Line, usual: ThresholdRule) -> list[str]:
    headings = defaultdict(list)
    for heading, row in line.items():
        if row.rule != usual:
            headings[f"threshold: {row.rule.text()}" if row.rule.has_threshold else "no threshold"].append(heading)
    return [_where(remark, each, line) for remark, each in headings.items()]


def _remarks(line: Line, usual: ThresholdRule) -> list[str]:
    row = first(line)
    variant, basis = row.variant, row.basis
    if variant.error:
        return list(
            filter(None, ("synthetic" if row.block.synthetic else "", variant.settings, f"FAILED: {variant.error}"))
        )
    differences = [part for part in (row.published.split, row.published.criterion) if part and part != BIDIRECTIONAL]
    holes = dict.fromkeys(each.figures.criterion for each in line.values() if each.figures.unavailable)
    overlapping = [heading for heading, each in line.items() if each.basis.overlaps]
    remarks = (
        row.block.synthetic and "synthetic",
        variant.status,
        not all(each.basis.complete for each in line.values()) and "incomplete",
        variant.grid_winner and "grid winner",
        variant.settings,
        *_unusual_rules(line, usual),
        basis.target_labels and "uses target labels",
        basis.target_validation and "epoch chosen on target labels",
        overlapping and _where("includes validation images", overlapping, line),
        basis.reference and "reference",
        holes and f"cannot give {', '.join(holes)}",
        differences and f"published: {', '.join(differences)}",
    )
    return [remark for remark in remarks if remark]


def _citations(rows: Sequence[Row]) -> list[str]:
    methods = [f"{row.variant.method}: {row.credit.citation}." for row in rows if row.credit.citation]
    data = [f"Data: {row.credit.data_citation}." for row in rows if row.credit.data_citation]
    return list(dict.fromkeys([*methods, *data, *PAPERS])) if methods or data else []
