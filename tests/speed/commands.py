"""The commands that register data, make runs and report on them."""

from pathlib import Path

from timing import ROWS, command, report, timed

import porebench
from porebench.report.figures import save_figure
from porebench.store.stores import Store, read_runs

# The first of them works out each run's kinds of error, and the others read those from the store.
ERROR_REPORTS = ("table --errors", "plot errors --out a.png", "plot radius --out a.png")


def commands():
    command("--help")
    command("data synth set --count 30")
    command("data add polyu set")
    for words in ("data list", "data check", "list methods", "list protocols", "list published", "new-method idea"):
        command(words)
    command("check-method idea --plugin idea.py")
    command("run --protocol VI --method dpf,dog,chance")
    command("run --protocol VI --method dpf,dog,chance", "already stored")
    for words in (
        "table",
        *ERROR_REPORTS,
        "compare dog dpf",
        "plot roc --out a.png",
    ):
        command(words)
    command("grid --protocol VI --method dog --over size=0.04,0.06")
    for words in ("plot grid --out a.png", "plot overlay --out a.png", "report --out a.html"):
        command(words)
    run = next(run for run in read_runs() if run.record.method == "dog")
    command("export images --protocol VI --out images")
    command(f"export detections {run.record.id} --candidates --out points")
    ROWS[-1]["what"] = ROWS[-1]["what"].replace(run.record.id, "RUN")
    command("import theirs points --protocol VI")
    calls = {
        "run, already stored": lambda: porebench.run("VI", "dpf,dog,chance"),
        "table": porebench.table,
        "table, at an FDR": lambda: porebench.table(at_fdr=10),
        "error_table": porebench.error_table,
        "compare": lambda: porebench.compare("dpf", "chance"),
        "published_table": porebench.published_table,
        "grid_table": porebench.grid_table,
        "plot_roc, saved": lambda: save_figure(porebench.plot_roc(), "a.png"),
        "plot_threshold, saved": lambda: save_figure(porebench.plot_threshold(), "a.png"),
        "plot_speed, saved": lambda: save_figure(porebench.plot_speed(), "a.png"),
        "write_report": lambda: porebench.write_report("a.html"),
        "load_model": porebench.load_model,
        "check_data": porebench.check_data,
    }
    for name, call in calls.items():
        report("api", name, timed(call, 1))

    # 200 methods of five folds, each with L3-SF's 148 test images.
    test, members = run.record.tests[0], run.members()
    longer = {
        name: point.model_copy(update={"counts": (point.counts * 15)[:148]}) for name, point in test.points.items()
    }
    origin = run.record.origin.model_copy(update={"folds": 5})
    for number in range(1000):
        tests = (test.model_copy(update={"points": longer, "images": f"{number % 5:020x}"}),)
        changes = {
            "id": f"{number:020x}",
            "method": f"m{number // 5}",
            "fold": number % 5 + 1,
            "tests": tests,
            "origin": origin,
        }
        Store(Path("thousand")).write(run.record.model_copy(update=changes), members)
    command("table --results thousand", "1,000 runs")
    command("list runs --results thousand", "1,000 runs")
    command("compare m1 m2 --results thousand", "1,000 runs")


SECTIONS = (commands,)
