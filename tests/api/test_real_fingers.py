"""The default detector and a ridge filter on real prints, whose labels are model-labelled."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import porebench

measure = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "measure_detect.py")))


def test_the_shipped_weights_find_real_pores(real):
    assert measure.f_on_live_scans(real) >= 92


@pytest.mark.parametrize("change", measure.CHANGES)
def test_another_capture_of_the_same_scans_costs_little(real, change):
    assert measure.f_on_live_scans(real, **measure.CHANGES[change]) > measure.f_on_live_scans(real) - 3


def test_a_ridge_filter_finds_real_pores(real):
    assert measure.f_on_live_scans(real, porebench.load_model("dog")) > 85


def test_no_scan_is_called_coarse_or_white_and_no_pore_is_marked_twice(real, capsys):
    assert measure.percent_with_a_twin(real) < 1
    assert measure.pores_on_bare_card(real) == 0
    assert len(porebench.detect(real / "ink" / "rolled-1000ppi.jp2")) > 20
    assert capsys.readouterr().err == ""


def test_a_real_scan_at_500_dpi_is_called_coarse(real, capsys):
    porebench.detect(porebench.scaled(porebench.read_image(real / "ink" / "rolled-1000ppi.jp2"), 0.5))
    assert "too coarse" in capsys.readouterr().err
