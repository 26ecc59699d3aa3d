import csv
import io
import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

import porebench
from porebench.store.reference import freeze
from porebench.store.stores import read_runs

HOSTILE = r"=1+1 <script>x</script> $\a{ $ | [l](u) & _%#^~ ../../up"


@pytest.fixture
def stored(cli, small):
    return cli.rows(f"{small} --method dog,dpf,chance")


@pytest.fixture
def hostile(cli, small):
    """A protocol, a test set and a method, all with that name."""
    text = Path("small.toml").read_text()
    Path("small.toml").write_text(text.replace('"small"', f"'{HOSTILE}'").replace("held-out", f"'{HOSTILE}'"))
    cli(f"{small} --method dpf")
    cli("import", HOSTILE, "mine", "--protocol", "small.toml", "--data", "mine=mine")


def test_rows_are_flat_sorted_by_one_to_one_and_compared_with_the_best(stored):
    rows = [row for row in stored if row["criterion"] == "one-to-one:4"]
    assert [(row["method"], row["best"]) for row in rows] == [("dog", True), ("dpf", False), ("chance", False)]
    assert all(not isinstance(value, list | dict) for value in rows[0].values())
    assert all(row["f_low"] <= row["f"] <= row["f_high"] and row["synthetic"] is False for row in rows)
    assert rows[1]["p_value"] < 0.05 and rows[2]["behind_best"] == pytest.approx(rows[0]["f"] - rows[2]["f"])


def test_best_marks_never_cross_budgets(cli, small, stored):
    cli(f"{small} --method chance --budget standard")
    [row] = cli.rows("table --budget standard --criterion one-to-one")
    assert row in cli.rows("table") and (row["best"], row["p_value"], row["preview"]) == (True, None, False)


@pytest.mark.parametrize("format", ["text", "markdown", "csv", "latex", "json"])
def test_every_format_has_the_figures_and_marks_only_quick_rows_as_a_preview(cli, small, stored, format):
    cli(f"{small} --method dog --budget standard")
    text = cli(f"table --method dog --format {format} --speed").out
    assert (str(stored[0]["f"]) if format in ("csv", "json") else f"{stored[0]['f']:.2f}") in text
    if format in ("csv", "json"):
        rows = json.loads(text) if format == "json" else csv.DictReader(io.StringIO(text))
        marks = {(row["budget"], str(row["preview"]).lower() == "true") for row in rows}
    else:
        lines = [line for line in text.splitlines() if re.search("quick|standard", line)]
        marks = {(re.search("quick|standard", line)[0], "preview" in line) for line in lines}
    assert marks == {("quick", True), ("standard", False)}


def test_at_fdr_shows_the_fdr_reached_and_marks_the_unreachable(cli, stored):
    dog, dpf, _ = cli.rows("table --at-fdr 5 --criterion one-to-one:4")
    assert 4 < dog["fdr"] <= 5 and dog["threshold_rule"] == "test curve at FDR 5"
    assert dpf["fdr"] == stored[3]["fdr"] and "unreachable" in dpf["threshold_rule"]


def test_a_criterion_scored_later_equals_one_scored_with_the_run(cli, small, stored):
    later = cli.rows("table --method dog --criterion manhattan:2")[0]
    Path("small.toml").write_text('criteria = ["bidirectional", "manhattan:2"]\n' + Path("small.toml").read_text())
    assert cli.rows(f"{small} --method dog")[1]["f"] == later["f"]


def test_filters_name_what_is_stored(cli, stored):
    assert "those stored are of small" in cli.refused("table --protocol VIII")
    assert "did you mean 'dog'" in cli.refused("table --method dogg")
    assert "not a folder" in cli.refused("table --results nowhere")
    assert cli.rows("table --protocol small.toml") == cli.rows("table --protocol SMALL") == stored


def test_a_reference_store_stands_beside_the_users_own_with_intervals(cli, small, stored):
    freeze(read_runs(), Path("reference"))
    shutil.rmtree("results")
    rows = cli.rows(f"{small} --method log --results reference")
    assert {row["method"]: row["reference"] for row in rows} == {"log": False, "dog": True, "dpf": True, "chance": True}
    assert all(row["best"] or row["p_value"] for row in rows if row["method"] != "chance")
    assert sum(row["best"] for row in rows) == 2
    Path("mine/f6_1.csv").write_text("x,y\n")
    assert [row["f"] for row in cli.rows("table --results reference")] == [row["f"] for row in stored]
    assert "no run there is of small" in cli(f"{small} --method chance --results reference").err
    cli("plot roc --results reference --out roc.png")


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")])
def test_plot_formats(cli, stored, suffix, start):
    cli(f"plot roc --out new/roc.{suffix}")
    assert Path(f"new/roc.{suffix}").read_bytes().startswith(start)
    assert "must end in" in cli.refused("plot speed --out speed.txt")


def test_the_roc_plot_marks_the_tables_point_with_shapes_that_differ(stored):
    panels = porebench.plot_roc().axes
    subtitles = [panel.get_title().split("\n")[1] for panel in panels]
    assert subtitles == ["bidirectional, quick preview", "one-to-one:4, quick preview"]
    points = [line for line in panels[1].lines if len(line.get_xdata()) == 1]
    assert points[0].get_xydata().tolist() == [[stored[1]["fdr"], stored[1]["tdr"]]]
    assert len({line.get_marker() for line in points}) == 3
    assert porebench.plot_speed().axes[1].lines[0].get_ydata() == [stored[1]["f"]]


def test_overlays_show_the_worst_first_and_add_up_to_the_table(cli, small, stored):
    panels = porebench.plot_overlay(methods="dog", count=4).axes
    scores = [float(panel.get_title().rpartition("F ")[2]) for panel in panels]
    true, false, missed = (sum(len(panel.lines[kind].get_xdata()) for panel in panels) for kind in range(3))
    assert scores == sorted(scores) and 200 * true / (2 * true + false + missed) == pytest.approx(stored[1]["f"])
    cli(f"{small} --method fastpore-shipped")
    cli("plot overlay --method fastpore-shipped --count 1 --intensity --out overlay.svg")
    assert Path("overlay.svg").read_text().count("<image") == 2


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def photographs(self):
        return sum(source.startswith("data:image/jpeg") for source in self.sources)


def test_the_page_is_self_contained_and_shows_no_real_finger_unless_asked(cli, stored):
    cli("report --out report.html")
    page = Page("report.html")
    assert {source[:5] for source in page.sources} == {"data:", "#sect"} and page.photographs() == 0
    assert all(part in page.text for part in ("ROC curves", "against threshold", "against speed", "Provenance"))
    assert all(part in page.text for part in ("kinds of error", "match radius", "dpf: Lemes et al."))
    cli("report --method dpf --overlays --out report.html")
    assert Page("report.html").photographs() == 1
    cli("run --protocol V --method dpf")
    cli("report --method dpf --out report.html")
    assert Page("report.html").photographs() == 1 and "synthetic stand-in" in Page("report.html").text


def test_the_page_names_what_it_leaves_out(cli, stored):
    cli("report --method dog,dpf --out report.html")
    assert "Left out" not in Page("report.html").text
    Path("mine/f1_1.csv").write_text("x,y\n5,5\n")  # a training image, which only chance uses
    Path("results/runs/scored/broken.zip").write_bytes(b"PK")
    cli("report --out report.html")
    left_out = Page("report.html").text.partition("Left out as outdated")[2].partition("ROC curves")[0]
    assert re.search(r"small \(mine\)chancequick1f1_1.csv has changed.*Left out as damaged: broken.zip", left_out, re.S)


def test_names_stay_text_and_writes_stay_in_the_store(cli, hostile, tmp_path):
    cli("report --overlays --out report.html")
    assert "script" not in Page("report.html").tags and HOSTILE in Page("report.html").text
    rows = list(csv.DictReader(io.StringIO(cli("table --format csv").out)))
    assert rows[0]["protocol"] == rows[0]["method"] == f"'{HOSTILE}"
    lines = [line for line in cli("table --format markdown").out.splitlines() if line.startswith("|")]
    assert len({len(re.split(r"(?<!\\)\|", line)) for line in lines}) == 1
    assert not re.search(r"<script|[^\\]\[", "".join(lines))
    assert [path.parent for path in tmp_path.parent.rglob("*up-roc.png")] == [tmp_path / "results/runs/summaries"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_with_booktabs_alone_and_stays_in_its_column(cli, hostile):
    reference = porebench.table(results=Path(__file__).parents[2] / "results" / "reference", protocol="L3SF")
    narrow = [cli("table --format latex").out, cli("compare dpf", HOSTILE, "--format", "latex").out]
    narrow.append(porebench.format_table(reference.assign(train_flops=1.2e12), "latex", cite=True))
    wide = [
        cli("table --format latex --speed --label wide --caption", HOSTILE).out,
        cli("table --format latex --errors").out,
    ]
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text("".join([preamble, *narrow, *wide, r"\end{document}"]))
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], capture_output=True, text=True)
    assert done.returncode == 0 and r"Overfull \hbox" not in done.stdout, done.stdout
    assert all(table.startswith(r"\begin{table}") and r"\label{tab:" in table for table in narrow)


def test_reading_results_never_imports_torch(stored):
    commands = ["--help", "table --at-fdr 5", "score mine mine", "list runs", "list protocols", "plot roc --out r.png"]
    commands += ["compare dog dpf", "table --cite"]
    annotation = Path("mine/f6_1.csv")  # which must then be read again, to see that its points are the same
    annotation.write_bytes(annotation.read_bytes().replace(b"\n", b"\r\n"))
    script = f"""
import sys
from porebench.cli import main
assert not any(main(command.split()) for command in {commands})
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
