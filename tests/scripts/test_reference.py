import runpy
from pathlib import Path

from porebench.store.stores import read_runs

SCRIPT = Path(__file__).parents[2] / "scripts" / "reference.py"


def test_redoing_a_method_replaces_its_row_and_keeps_its_grid_and_other_budgets(cli, small, plugin):
    replace_rows = runpy.run_path(str(SCRIPT))["replace_rows"]
    body = "x: int = 9\ndef detect(self, image):\n    return Pores([[self.x, {}]])"
    options = f"--method own --plugin {plugin('own', body.format(9))} --results"
    cli(f"{small} {options} first")
    cli(f"{small} {options} first --budget standard")
    cli(f"{small.replace('run', 'grid')} {options} first --over x=5,6")
    replace_rows(Path("first"), Path("reference"))
    plugin("own", body.format(10))
    cli(f"{small} {options} second")
    replace_rows(Path("second"), Path("reference"))
    first, second, frozen = ([run.record.id for run in read_runs(name)] for name in ("first", "second", "reference"))
    assert len(first) == 4 and frozen == first[1:] + second
