from pathlib import Path

GRID = "grid --protocol small.toml --data mine=mine --method dog"


def test_the_default_baseline_grid_is_the_surveys(cli):
    jobs = [row["job"] for row in cli.rows("grid --protocol VI --dry-run --repeats 3")]
    assert len(jobs) == len(set(jobs)) == 3 * 49 and sum("soft=false" in job for job in jobs) == 3


def test_a_grid_resumes_and_gives_the_table_its_validation_winner_alone(cli, mine):
    cli(f"{GRID} --over size=0.02,0.2")
    assert "1 to run, 2 stored" in cli(f"{GRID} --over size=0.02,0.06,0.2").err
    rows = cli.rows("table --grid --criterion one-to-one")
    winner = max(rows, key=lambda row: row["validation_f"])
    assert [row["over_size"] for row in rows if row["grid_winner"]] == [winner["over_size"]] == [0.06]
    assert [(row["settings"], row["f"]) for row in cli.rows("table")[1:]] == [("size=0.06", winner["f"])]
    cli("plot grid --out grid.svg")
    assert "size" in Path("grid.svg").read_text()


def test_grids_with_different_fixed_settings_each_have_their_winner(cli, mine):
    alone = {}
    for ratio in (1.5, 3):
        rows = cli.rows(f"{GRID} --over size=0.02,0.06 --set ratio={ratio}")
        [winner] = [row for row in rows if row["grid_winner"] and row["criterion"] == "one-to-one:4"]
        alone[f"ratio={ratio} size={winner['over_size']}"] = winner["f"]
    assert {row["settings"]: row["f"] for row in cli.rows("table --criterion one-to-one")} == alone
    assert sum(row["grid_winner"] for row in cli.rows("table --grid --criterion one-to-one")) == 2


def test_the_winner_is_not_the_best_on_test(cli, mine, plugin):
    """This detector looks its answers up, for the validation images or for the test images."""
    body = """
        knows: str = "f4"
        def detect(self, image):
            for file in Path("mine").glob(f"{self.knows}*.png"):
                if np.array_equal(read_image(file), image):
                    return read_points(file.with_suffix(".csv"))
            return Pores([])
    """
    plugin("oracle", body, "from pathlib import Path\nfrom porebench import read_image, read_points")
    rows = cli.rows(f"{GRID} --method oracle --plugin . --over knows=f4,f[56]")
    assert {(row["over_knows"], row["f"], row["grid_winner"]) for row in rows} == {
        ("f4", 0, True),
        ("f[56]", 100, False),
    }


def test_a_grid_needs_validation_images_and_real_parameters(cli, mine):
    assert "no validation images" in cli.refused("grid --protocol I --method dog")
    assert "did you mean 'size'" in cli.refused(f"{GRID} --over sise=1,2")
