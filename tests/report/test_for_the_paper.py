from itertools import combinations
from pathlib import Path

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import porebench
from porebench.store.stores import read_runs

REFERENCE = Path(__file__).parents[2] / "results" / "reference"


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def test_every_reference_table_fits_100_columns():
    for mark in REFERENCE.rglob("FROZEN"):
        frame = porebench.table(results=mark.parent, published=True)
        for speed in (False, True):
            assert max(map(len, porebench.format_table(frame, speed=speed).splitlines())) <= 100


def test_what_holds_for_every_row_is_said_once(cli, variants):
    text = " ".join(cli("table").out.split())
    assert [text.count(fact) for fact in ("preview", "3 seeds", "6 training images")] == [1, 1, 1]


def test_columns_names_and_order_are_the_users(cli, variants):
    chosen = ("--rename", "lucky:keep=0.4", "Ours, $x_1$", "--order", "dpf,lucky:keep=0.4")
    lines = cli("table --format markdown --criterion one-to-one --columns f,interval", *chosen).out.splitlines()
    assert lines[2] == "| method | one-to-one:4 F | one-to-one:4 95% interval | notes |"
    assert [line.split(" | ")[0] for line in lines[4:7]] == ["| dpf", r"| Ours, \$x\_1\$", "| lucky"]
    latex = cli("table --format latex --label tab:main --caption", "100% ours", *chosen).out
    assert r"\caption{100\% ours}\label{tab:main}" in latex and r"Ours, \$x\_1\$" in latex
    assert cli("table --format csv --columns method,f").out.splitlines()[0] == "method,f"
    figure = porebench.plot_roc(rename={"lucky:keep=0.4": "Ours"}, order="dpf", xlim=(0, 7), ylim=(30, 90))
    assert legend(figure) == ["dpf", "lucky", "Ours"]
    assert (figure.axes[0].get_xlim(), figure.axes[0].get_ylim()) == ((0, 7), (30, 90))


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("table --columns ff", "did you mean 'f'"),
        ("table --order dfp", "did you mean 'dpf'"),
        ("table --rename dpf lucky", "two rows"),
        ("table --caption words", "--format latex"),
        ("table --format latex --label a}b", "only letters"),
        ("table --errors --at-fdr 5", "no use for --at-fdr"),
        ("plot roc --out a.png --xlim 5 1", "the lower first"),
        ("plot speed --out a.png --xlim 0 1", "above 0"),
        ("plot roc --out a.png --image f6_1", "no use for --image"),
        ("plot overlay --out a.png --image f1_1", "no test image"),
        ("plot training-images --out a.png", "--train-images"),
    ],
)
def test_a_wrong_choice_is_refused(cli, variants, command, said):
    assert said in cli.refused(command)


def test_the_users_own_method_is_in_view_however_poor(variants, run):
    run(settings={"keep": 0.15})
    run("chance")
    [panel] = porebench.plot_roc(criteria="one-to-one").axes
    poor = porebench.table(methods="lucky:keep=0.15", criteria="one-to-one")
    assert panel.get_ylim()[0] <= poor["tdr"].item() < 30
    assert (
        panel.texts[0].get_text().startswith("Outside the view: chance at") and "lucky" not in panel.texts[0].get_text()
    )


def test_points_beyond_one_corner_do_not_hide_each_other():
    chosen = {"methods": ["dpf", "chance"], "criteria": "one-to-one", "xlim": (0, 25), "ylim": (65, 100)}
    [panel] = porebench.plot_roc(results=REFERENCE, protocol="L3SF", **chosen).axes
    assert [line.get_xydata().tolist() for line in panel.lines] == [[[25, 65]], [[25, pytest.approx(66.4)]]]


@pytest.mark.parametrize("plot", [porebench.plot_roc, porebench.plot_errors])
def test_no_labels_overprint_with_every_method(plot):
    figure = plot(results=REFERENCE, protocol="L3SF", xlim=(0, 8))
    FigureCanvasAgg(figure).draw()
    texts = [text for box in figure.findobj(lambda artist: hasattr(artist, "legend_handles")) for text in box.texts]
    for panel in figure.axes:
        texts += [panel.title, panel.xaxis.label, panel.yaxis.label, *panel.texts]
    boxes = [Text.get_window_extent(text) for text in texts if text.get_text()]
    assert len(boxes) > 10 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_overlays_show_every_method_on_the_chosen_image(variants):
    titles = [panel.get_title() for panel in porebench.plot_overlay(images="f6_1.png").axes]
    assert len(titles) == 3 and all("f6_1, F" in title for title in titles)
    worst = [panel.get_title().partition(": ")[2][:4] for panel in porebench.plot_overlay(count=2).axes]
    assert worst == worst[:2] * 3 and worst[0] != worst[1]


def test_f_against_the_radius_passes_through_the_tables_f(variants):
    f = porebench.table(criteria="one-to-one")["f"]
    at_4 = [dict(line.get_xydata())[4] for line in porebench.plot_radius().axes[0].lines]
    assert at_4 == pytest.approx(list(f), abs=0.001)


def test_one_command_gives_f_against_the_training_images(cli, small, run):
    run("lucky,dpf", train_images=(1, 3, 6), write_summary=True)
    assert [stored.record.train_limit for stored in read_runs()] == [1, 3, None, None]
    assert Path("results/runs/summaries/small-training-images.png").exists()
    table = porebench.table(methods="lucky", criteria="one-to-one").sort_values("training_images")
    assert list(table["tag"]) == ["1-images", "3-images", ""] and table["f"].is_monotonic_increasing
    figure = porebench.plot_training_images(criteria="one-to-one")
    assert sorted(legend(figure)) == ["dpf", "lucky"]
    assert (
        figure.axes[0].containers[0].lines[0].get_xydata().tolist() == table[["training_images", "f"]].values.tolist()
    )
    assert "from 1 to 5 or `all`" in cli.refused(f"{small} --method chance --train-images 2,7")


def test_a_protocol_with_several_sensors_gets_one_table(cli, small):
    blurred = '[sensors.soft]\nblur = 2\n[test.blurred]\ndata = "mine"\nlast = 4\nsensor = "soft"\n'
    Path("small.toml").write_text(Path("small.toml").read_text() + blurred)
    cli(f"{small} --method dog,dpf")
    f = [f"{row['f']:.2f}" for row in cli.rows("table --method dog --criterion one-to-one")]
    lines = cli("table --criterion one-to-one").out.replace("*", "").splitlines()
    assert lines[1].split()[:3] == ["method", "held-out", "blurred"] and lines[3].split()[:3] == ["dog", *f]
    assert cli("table --by-test-set").out.count("small, ") == 2


def test_published_figures_need_no_runs_and_never_stand_beside_synthetic_rows(cli, variants, rewrite):
    rows = cli.rows("table --published --protocol 8 --method deeprespore")
    assert [(row["test_set"], row["published_f"], row["published_criterion"]) for row in rows] == [
        ("DBI", 92.62, "ridge-width"),
        ("DBII", 92.97, "ridge-width"),
    ]
    assert all(part in cli("list published --protocol VIII").out for part in ("92.62", "ridge-width", "Table VI"))
    assert "no figure is published for cv5" in cli.refused("table --published --protocol cv5")
    rewrite(lambda record: {"origin": record.origin.model_copy(update={"protocol": "VIII", "synthetic": True})})
    beside = cli("table --published --protocol VIII")
    assert "92.62" not in beside.out and "list published" in beside.err


def test_methods_and_data_give_their_citations(cli, variants):
    assert all(part in cli("table --cite").out for part in ("lucky: A. Author, 2025.", "dpf: Lemes et al. 2014"))
    assert "% lucky: A. Author" in cli("table --format latex").out
    reference = porebench.table(results=REFERENCE, protocol="L3SF", methods="baseline,deeppore,fastpore-large")
    assert reference["citation"].notna().all() and reference["data_citation"].str.contains("Wyzykowski").all()
