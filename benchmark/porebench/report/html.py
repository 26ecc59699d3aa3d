"""The report as one self-contained page."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2
import pandas as pd

from ..core.errors import PorebenchError
from ..core.files import write_whole
from ..scoring.criteria import Criteria
from ..store.diagnoses import Examiner
from ..store.records import as_text
from ..store.roles import Role
from ..store.runfile import Run
from .error_plots import errors_of, radius_of
from .error_sheets import error_sheets
from .errors import error_rows, in_table_order
from .figures import rendered
from .groups import Block, Group
from .layouts import sheets
from .naming import Naming, named_rows
from .overlays import overlay_of
from .plots import roc_chart, speed_chart, threshold_chart, training_images_chart
from .result_sheets import results_sheets, suits_one_sheet
from .results import rows_of_groups
from .selection import Selection
from .sheets import Sheet, headings

_OVERLAID = 12  # rows


def write_page(path: Path, chosen: Selection, criteria: Criteria, overlays: bool, naming: Naming) -> None:
    """Only generated fingerprints are shown, unless `overlays`."""
    by_data = {Block.of(run.record.origin, "test") for run in chosen.runs}
    if not by_data:
        raise PorebenchError("there is no current run to report; make some with `porebench run`")
    examiner, rows = Examiner(), named_rows(chosen.runs, naming)  # a name need not fit a row of every section
    sections = [
        _section(
            block.title(by_data),
            [row for row in rows if row.block.whole_protocol() == block],
            criteria,
            overlays,
            examiner,
        )
        for block in sorted(by_data)
    ]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("porebench"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = pages.get_template("report.html").render(
        sections=sections,
        outdated=_left_out(chosen.outdated),
        damaged=[file.name for file in chosen.damaged],
        headings=headings,
    )
    write_whole(path, page)


def _section(
    title: str, groups: Sequence[Group], criteria: Criteria, overlays: bool, examiner: Examiner
) -> dict[str, object]:
    """One protocol on one set of data."""
    runs = list({run.record.id: run for group in groups for run in group.runs}.values())
    rows, errors = rows_of_groups(groups, criteria=criteria), error_sheets(error_rows(groups, examiner))
    tables = results_sheets(rows, speed=True)
    if suits_one_sheet(rows):
        tables = [*results_sheets(rows, by_sensor=True), *tables]
    figures = {
        "ROC curves": roc_chart(groups, criteria),
        "Kinds of error": errors_of(groups, examiner),
        "F against the match radius": radius_of(groups, examiner),
        "F against threshold": threshold_chart(groups, criteria),
        "F against speed": speed_chart(groups, criteria),
    }
    if any(run.record.train_limit for run in runs):
        figures["F against training images"] = training_images_chart(groups, criteria)
    pictures = {name: _data_uri(rendered(figure, "svg"), "svg+xml") for name, figure in figures.items()}
    own = [group for group in groups if not group.reference]
    shown = [group for group in own if overlays or all(map(_generated, group.runs))]
    if shown:
        overlay = overlay_of(in_table_order(shown)[:_OVERLAID], count=2)
        pictures["The leading rows on the hardest test images"] = _data_uri(rendered(overlay, "jpeg", 100), "jpeg")
    return {
        "title": title,
        "synthetic": groups[0].block.synthetic,
        "sheets": [*tables, *errors],
        "pictures": pictures,
        "withheld": len(shown) < len(own),
        "citations": list(dict.fromkeys(citation for sheet in tables for citation in sheet.citations)),
        "provenance": _provenance(runs),
    }


def _left_out(runs: Sequence[Run]) -> Sheet | None:
    counts = Counter(
        (Block.of(r.origin, "test").title(), r.method, r.budget, as_text(r.settings), str(run.why_outdated))
        for run in runs
        for r in [run.record]
    )
    rows = [(*row, count, reason) for (*row, reason), count in sorted(counts.items())]
    columns = ["protocol", "method", "budget", "settings", "runs", "outdated, since"]
    return sheets(pd.DataFrame(rows, columns=columns))[0] if rows else None


def _generated(run: Run) -> bool:
    """A folder can be marked synthetic and still hold real prints, so each image is asked."""
    return all(item.generated for test in run.record.tests for item in run.items(Role.test(test.name)))


def _data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _provenance(runs: Sequence[Run]) -> Sheet:
    rows = [
        {"run": r.id, "method": r.method, "version": r.version[:8], "fold": r.fold, "seed": r.seed}
        | {"tuned": as_text(r.tuned), "created": r.created[:16], "data": r.origin.content[:8]}
        | {"device": as_text(r.cost.model_dump(include={"device", "precision", "threads"}, exclude_none=True))}
        | {"software": as_text(r.versions)}
        for r in (run.record for run in runs)
    ]
    return sheets(pd.DataFrame(rows))[0]
