"""The docs' tables of figures. Each is read from the runs or the timings in results/reference."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import takewhile
from pathlib import Path
from statistics import fmean

import pandas as pd

import porebench
from porebench.report.comparison import contrasts_of
from porebench.report.groups import grouped
from porebench.report.results import rows_of
from porebench.report.rows import Row, Verdict
from porebench.report.sheets import budget_of, counted, folds_of, teraflops, with_spread
from porebench.runs.protocol import find_protocol
from porebench.scoring.criteria import ONE_TO_ONE, STANDARD, Criterion
from porebench.scoring.curves import RATES
from porebench.store.records import as_text
from porebench.store.runfile import Run
from porebench.store.stores import read_runs

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = ROOT / "results" / "reference"
PAPERS = ("baseline", "su", "dahia", "deeppore", "deeprespore", "deepdomainpore", "dpf")
HEADLINE = (*PAPERS, "fastpore", "fastpore-large", "unet", "chance")  # unet is the best rival
NARROWING = ("width", "hidden")  # settings that only make a network smaller
MISSED, FALSE = ("touching", "edge", "faint", "other"), ("twin", "near_miss", "valley", "off_finger", "other")
Pair = tuple[Row, Row]  # one row under the bidirectional criterion, and under one-to-one


@cache
def _read(store: str) -> list[Run]:
    return [run for run in read_runs(REFERENCE / store) if run.record.searched is None]


def stored(protocol: str | None = None, store: str = ".") -> list[Run]:
    """The reference runs, apart from the grid's."""
    return [run for run in _read(store) if protocol in (None, run.record.origin.protocol)]


def f_of(row: Row) -> float:
    assert row.figures.f is not None
    return row.figures.f


def pairs(runs: Iterable[Run]) -> list[Pair]:
    """Best first."""
    rows = rows_of(list(runs), criteria=STANDARD, published=True)
    return sorted(zip(rows[::2], rows[1::2], strict=True), key=lambda pair: -f_of(pair[1]))


def summary(rows: list[Pair], *columns: str) -> pd.DataFrame:
    """The method, its budget and both F figures, and then the named `columns`."""
    loose_order = sorted((f_of(loose) for loose, _ in rows), reverse=True)
    frame = pd.DataFrame(
        {
            "Method": f"`{strict.variant.method}`",
            "Budget": budget_of(strict.variant),
            "F, bidirectional": with_spread(loose.figures),
            "F, one-to-one": with_spread(strict.figures),
            "Training TFLOP": teraflops(strict.effort),
            "Folds": folds_of(strict.basis),
            "Changes": strict.variant.settings and f"`{strict.variant.settings}`",
            "Rank": f"{loose_order.index(f_of(loose)) + 1} / {rank}",
            "95% interval": f"{strict.figures.f_low:.2f}-{strict.figures.f_high:.2f}",
            "Published F": strict.published.f and f"{strict.published.f:.2f}",
            "Difference": strict.published.f and f"{f_of(loose) - strict.published.f:+.1f}",
        }
        for rank, (loose, strict) in enumerate(rows, 1)
    )
    return frame[[*frame.columns[:4], *columns]]


def headline_rows() -> list[tuple[list[Run], list[Run]]]:
    """Each method's runs at `quick`, best first, with those of its longer training if it has one.

    Of several longer trainings it is the one with the most folds, and then the best on validation. It may be narrowed
    or have another window.
    """

    def design(runs: list[Run]) -> tuple[str, str]:
        record = runs[0].record
        kept = {name: value for name, value in record.settings.items() if name not in (*NARROWING, "window")}
        return record.method, as_text(kept)

    groups = grouped([run for run in stored("L3SF") if run.record.method in HEADLINE])
    rows = [list(group.runs) for group in groups if group.record.budget != "paper"]
    rows.sort(key=lambda runs: (len(runs), fmean(run.record.validation_f or 0 for run in runs)))
    longer = {design(runs): runs for runs in rows if runs[0].record.budget != "quick"}  # the last one stays
    quick = [runs for runs in rows if runs[0].record.budget == "quick"]
    quick.sort(key=lambda runs: -f_of(pairs(runs)[0][1]))
    return [(runs, longer.get(design(runs), [])) for runs in quick]


def headline() -> pd.DataFrame:
    lines = []
    for quick, longer in headline_rows():
        [(loose, strict)], record = pairs(quick), quick[0].record
        name = f"{record.method} {as_text(record.settings)}".strip()
        line = {
            "Method": f"`{name}`",
            "`quick`: F, bidirectional": with_spread(loose.figures),
            "`quick`: F, one-to-one": with_spread(strict.figures),
        }
        if longer:
            [(_, best)] = pairs(longer)
            changes = {name: v for name, v in longer[0].record.settings.items() if name not in record.settings}
            facts = [counted(len(longer), "fold"), f"{teraflops(best.effort)} TFLOP"]
            facts += ["narrowed"] if changes.keys() & set(NARROWING) else []
            facts += [f"`{as_text(changes)}`"] if changes else []
            line["Trained to the end: F, one-to-one"] = with_spread(best.figures)
            line["Its folds, and cost for each"] = ", ".join(facts)
        lines.append(line)
    return pd.DataFrame(lines).fillna("")


def table_vii() -> pd.DataFrame:
    published = [pair for pair in pairs(stored("L3SF")) if pair[0].published.f]
    return summary(published, "Training TFLOP", "Folds", "Changes", "Published F", "Difference")


def quick_defaults(fold: int | None = None) -> list[Run]:
    runs = (run for run in stored("L3SF") if run.record.budget == "quick" and not run.record.settings)
    return [run for run in runs if fold in (None, run.record.fold)]


def ranking() -> pd.DataFrame:
    return summary(pairs(quick_defaults()), "Rank", "Training TFLOP", "Folds").drop(columns="Budget")


def fastpore() -> pd.DataFrame:
    runs = (run for run in stored("L3SF") if run.record.method.startswith("fastpore") and run.record.fold == 5)
    return summary(pairs(runs), "95% interval", "Training TFLOP", "Changes")


def errors(*methods: str) -> pd.DataFrame:
    """On R5 at `quick`, for every 100 annotated pores."""
    table = porebench.error_table(results=REFERENCE, protocol="L3SF", methods=methods, budget="quick", fold=5)
    shown = {(run.record.method, as_text(run.record.changed)) for run in quick_defaults(5)}
    rows = [
        {"Method": f"`{row['method']}`"}
        | {f"Missed: {kind}": f"{100 * row[f'missed_{kind}'] / row['truth']:.1f}" for kind in MISSED}
        | {f"False: {kind.replace('_', ' ')}": f"{100 * row[f'false_{kind}'] / row['truth']:.1f}" for kind in FALSE}
        | {"Error, px": f"{row['localisation_error']:.2f}"}
        for row in table.to_dict("records")
        if (row["method"], row["settings"]) in shown
    ]
    return pd.DataFrame(rows)


def list_main_runs(protocol: str) -> list[Run]:
    """The protocol's runs, without the variants that only `tabulate_adaptation_steps` needs."""
    return [run for run in stored(protocol) if not {"adaptation", "statistics"} & run.record.settings.keys()]


def cross(protocol: str) -> pd.DataFrame:
    return summary(pairs(list_main_runs(protocol)), "Training TFLOP", "Changes")


def study(*methods: str) -> pd.DataFrame:
    """Runs of `methods` with their settings changed, the shortest trainings and the fewest changes first."""
    runs = [run for run in stored("L3SF", "studies") if run.record.method in methods and run.record.settings]

    def get_sort_key(run: Run) -> tuple[object, ...]:
        settings = run.record.settings
        return settings.get("steps", 0), "patch" in settings, run.record.method, len(settings)

    runs.sort(key=get_sort_key)
    return summary([pairs([run])[0] for run in runs], "Changes").drop(columns="Budget")


def ablation() -> pd.DataFrame:
    runs = [run for run in stored("L3SF", "studies") if run.record.method == "fastpore-ablated"]
    runs.sort(key=lambda run: -f_of(pairs([run])[0][1]))
    table = summary([pairs([run])[0] for run in runs]).drop(columns=["Method", "Budget"])
    table.insert(0, "Change", [f"`{as_text(run.record.settings)}`" if run.record.settings else "none" for run in runs])
    return table


def ceilings() -> pd.DataFrame:
    table = summary(pairs(run for run in stored("L3SF", "studies") if run.record.budget == "external"))
    table["Method"] = table["Method"].str.strip("`").str.removeprefix("ground truth through ")
    return table.drop(columns="Budget").rename(columns={"Method": "Read-out"})


def sensors() -> pd.DataFrame:
    protocol, _ = find_protocol(ROOT / "scripts" / "sensors.toml")
    figures = {
        (row.block.test_set, row.figures.criterion): row.figures for row in rows_of(stored(protocol.name, "studies"))
    }
    rows = []
    for name, test in protocol.test.items():
        radius = 4 * (protocol.sensors[test.sensor].scale if test.sensor else 1)
        row = figures[name, str(Criterion("one-to-one", radius))]
        rows.append((name, f"{radius:g}", *(f"{getattr(row, rate):.2f}" for rate in RATES)))
    return pd.DataFrame(rows, columns=["Sensor", "Radius", "TDR", "FDR", "F, one-to-one"])


def tabulate_adaptation_steps() -> pd.DataFrame:
    """The one-to-one F that each step from `deeprespore` to `deepdomainpore` gains, with its 95% interval."""
    plain, source, separate, full, shared = (
        "deeprespore",
        "deepdomainpore:adaptation=0:statistics=source",
        "deepdomainpore:adaptation=0",
        "deepdomainpore",
        "deepdomainpore:statistics=shared",
    )
    steps = {
        "1. Input and output batch norm, half the steps": (source, plain),
        "2. Each domain's own statistics": (separate, source),
        "3. The reversed gradient": (full, separate),
        "**In all**": (full, plain),
        "In all, with `statistics=shared`": (shared, plain),
    }
    test_sets = {
        "L3SF-cross": ("L3SF-cross", "R5"),
        "L3SF-severe": ("L3SF-severe", "R5"),
        "IITI-15, synthetic": ("IITI", "IITI-15"),
        "DBI (the source), synthetic": ("IITI", "DBI"),
    }

    @cache
    def compare_rows(protocol: str, a: str, b: str) -> dict[str, Verdict]:
        contrasts = contrasts_of(stored(protocol), a, b, ONE_TO_ONE, any_cost=False)
        return {each.a.block.test_set: each.verdict for each in contrasts}

    columns = {}
    for heading, (protocol, test_set) in test_sets.items():
        verdicts = [compare_rows(protocol, *names)[test_set] for names in steps.values()]
        gains = [f"{each.difference:+.1f} ({each.low:+.1f} to {each.high:+.1f})" for each in verdicts]
        columns[heading] = [f"{verdicts[-1].b_f:.1f}", *gains]
    return pd.DataFrame({"Step": ["F of `deeprespore`", *steps], **columns})


def grid() -> pd.DataFrame:
    """Mean F at each value of each parameter, here and in the survey's Tables II and III."""
    ours = porebench.grid_table(results=REFERENCE, criteria="bidirectional")
    ours = ours[ours["budget"] == ours["budget"].iloc[-1]].rename(columns=lambda name: str(name).removeprefix("over_"))
    figures = find_protocol("VIII-baseline")[0].published
    theirs = pd.DataFrame(figure.settings | {"f": figure.f} for figure in figures if figure.test_set == "DBII")
    rows = []
    for name in ("patch", "radius", "pooling", "residual", "soft"):
        like = "patch == 17 and radius == 5 and not pooling and not residual" if name == "soft" else "soft"
        here, there = (frame.query(like).groupby(name)["f"].mean() for frame in (ours, theirs))
        for (value, f), published in zip(here.items(), there, strict=True):
            rows.append((f"`{as_text({name: value})}`", f"{f:.2f}", f"{published:.2f}"))
    return pd.DataFrame(rows, columns=["Parameter", "Here, L3-SF", "Survey, DBII"])


def read_timings(*sections: str) -> pd.DataFrame:
    frame = pd.read_csv(REFERENCE / "bench.csv", dtype=str)
    return frame[frame.pop("section").isin(sections)]


def tabulate_timings(*sections: str) -> pd.DataFrame:
    return read_timings(*sections).drop(columns="machine").dropna(axis="columns", how="all").fillna("")


def describe_machine(*sections: str) -> str:
    return f"Measured on: {'; '.join(read_timings(*sections)['machine'].unique())}."


def detection(section: str) -> pd.DataFrame:
    frame = pd.read_csv(REFERENCE / "detect.csv", dtype=str)
    return frame[frame.pop("section") == section]


def own_scanner(part: str) -> pd.DataFrame:
    """A line for each figure, and a column for each case that it was measured in."""
    frame = pd.read_csv(REFERENCE / "own-scanner.csv").query("part == @part")
    is_count = frame["figure"].str.startswith(("pores", "points"))
    cells = frame["value"].map("{:.1f}".format).mask(is_count, frame["value"].map("{:,.0f}".format))
    wide = frame.assign(cell=cells).pivot_table("cell", "figure", "case", aggfunc="first", sort=False)
    return wide.rename_axis("Figure").reset_index()


def example_table() -> str:
    methods = ["fastpore", "baseline", "dpf", "chance"]
    text = porebench.format_table(porebench.table(results=REFERENCE, protocol="VIII", methods=methods), "text")
    return "\n".join(["```", *takewhile(lambda line: not line.startswith("Every row"), text.splitlines()), "```"])


PARTS: dict[str, Callable[[], str | pd.DataFrame]] = {
    "example-table": example_table,
    "fine-tuning": partial(own_scanner, "fine-tuning"),
    "onnx-program": partial(own_scanner, "onnx"),
    "measures": partial(own_scanner, "measures"),
    "headline": headline,
    "table-vii": table_vii,
    "study-baseline": partial(study, "baseline", "baseline-faulty"),
    "study-sgd": partial(study, "su-survey", "dahia-survey"),
    "ablation": ablation,
    "study-dpf": partial(study, "dpf"),
    "ceilings": ceilings,
    "ranking": ranking,
    "grid": grid,
    "errors": partial(errors, "fastpore", "unet", "baseline", "dahia", "deeprespore", "dapm", "dog", "dpf"),
    "cross": partial(cross, "L3SF-cross"),
    "severe": partial(cross, "L3SF-severe"),
    "reversal": tabulate_adaptation_steps,
    "fastpore": fastpore,
    "sensors": sensors,
    "real-scans": partial(detection, "real"),
    "real-filters": partial(detection, "filters"),
    "finger": partial(detection, "finger"),
    "machine": partial(describe_machine, "inference", "training", "scoring", "targets", "runs"),
    "bench-ratios": partial(tabulate_timings, "inference", "training", "scoring"),
    "bench-targets": partial(tabulate_timings, "targets", "runs"),
    "bench-validation": partial(tabulate_timings, "validation"),
    "validation-machine": partial(describe_machine, "validation"),
}
