from pathlib import Path

import pytest

from porebench import Convention, PorebenchError, Pores, read_points
from porebench.data.points import POLYU, write_points

POINTS = [[12.5, 3], [40, 7.25]]
SAVED_AS = {
    "comma": "x,y\n12.5,3\n40,7.25\n",
    "tab": "x\ty\n12.5\t3\n40\t7.25",
    "spaces": "  x    y\n 12.5   3\n 40    7.25\n",
    "semicolon and decimal comma": "x;y\n12,5;3\n40;7,25\n",
    "tab and decimal comma": "x\ty\n12,5\t3\n40\t7,25\n",
    "quoted decimal comma": 'x,y\n"12,5",3\n40,"7,25"\n',
    "row and col": "Row,COL\n3,12.5\n7.25,40\n",
    "y first": "Y, X\n3, 12.5\n7.25, 40\n",
    "extra columns": 'id,y,note,x\n1,3,"open, faint",12.5\n2,7.25,,40\n',
    "pandas index": ",x,y\n0,12.5,3\n1,40,7.25\n",
    "ImageJ": " ,Area,X,Y\n1,0,12.5,3\n2,0,40,7.25\n",
    "row numbers": "row,x,y\n1,12.5,3\n2,40,7.25\n",
    "units": "X (px),Y (px)\n12.5,3\n40,7.25\n",
    "BOM and CRLF": "\ufeffx,y\r\n12.5,3\r\n40,7.25\r\n",
    "old Mac line ends": "x,y\r12.5,3\r40,7.25\r",
    "blank lines": "\nx,y\n\n12.5,3\n,\n40,7.25\n\n",
    "title": "Pores of finger 12, as x and y\nx,y\n12.5,3\n40,7.25\n",
    "title with a year": "2024 study\n\nx;y\n12.5;3\n40;7.25\n",
    "numpy.savetxt": "# x y\n1.25e+01 3.0e+00\n4.0e+01 7.25e+00\n",
    "trailing delimiter": "x,y,\n12.5,3,\n40,7.25,\n",
}


def saved(text, name="points.csv"):
    Path(name).write_bytes(text.encode())
    return name


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_scores_as_the_clean_one(cli, text):
    assert read_points(saved(text)).xy.tolist() == POINTS
    clean = saved(SAVED_AS["comma"], "clean.csv")
    assert cli.rows(f"score points.csv {clean} --criterion one-to-one:0")[0]["f"] == 100


@pytest.mark.parametrize(
    "text", ["12.5,3\n40,7.25", "12,5 3\n40 7,25", "My pores\n12,5;3\n40;7,25", "12.5, 3\n40, 7.25"]
)
def test_without_a_header_the_axis_order_must_be_stated(cli, text):
    assert read_points(saved(text), Convention("xy")).xy.tolist() == POINTS
    message = cli.refused("score points.csv points.csv")
    assert "no x,y or row,col header" in message and "--axes" in message


@pytest.mark.parametrize("text", ["", "\n\n", "x,y\n", "\ufeff"])
def test_an_empty_file_means_no_pores(text):
    assert read_points(saved(text)).xy.shape == (0, 2)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("x,y\n1,2\n\n3,four\n", 4),
        ("x,y\n1,2\n3\n", 3),
        ("x,y\nnan,2\n", 2),
        ("x,y\n1,2\n3,inf\n", 3),
        ("x,y\n12,5,3,5\n", 2),
        ("x,y,score\n1,2,0.5\n3,4,\n", 3),
        ("x,y,score\n1,2,NaN\n", 2),
        ("x;y\n12;30\n1.200;40\n", 3),
        ('x,y\n12.5,30\n"1,200",40\n', 3),
        ("1,2\n3,4,5\n", 2),
        ("1o,2\n3,4\n", 1),
        ("x,x,y\n1,2,3\n", 1),
    ],
)
def test_a_bad_line_is_reported_with_its_file_and_number(cli, text, line):
    assert f"points.csv, line {line}:" in cli.refused(f"score {saved(text)} points.csv --axes xy")


def test_three_decimals_throughout_are_decimals():
    assert read_points(saved("x;y\n1,200;30,000\n")).xy.tolist() == [[1.2, 30]]


def test_an_unnamed_row_number_is_not_taken_for_a_coordinate():
    for scored in (True, False):
        with pytest.raises(PorebenchError, match="row number"):
            read_points(saved("1 50 60\n2 20 70\n3 90 10\n"), Convention("xy"), scored=scored)


def test_what_is_written_reads_back():
    write_points(Path("a.csv"), Pores(POINTS, [0.1, 1 / 3]))
    assert (read_points("a.csv").xy.tolist(), read_points("a.csv").scores.tolist()) == (POINTS, [0.1, 1 / 3])
    write_points(Path("b.csv"), Pores(POINTS))
    assert read_points("b.csv").scores.tolist() == [1, 1]
    write_points(Path("c.txt"), Pores([[0, 5]]), "polyu")
    assert Path("c.txt").read_text() == "6 1\n"
    assert read_points("c.txt", POLYU).xy.tolist() == [[0, 5]]
