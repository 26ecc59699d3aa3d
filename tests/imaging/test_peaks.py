import numpy as np
import pytest

from porebench import peaks


def spots(*centres, shape=(40, 60), sigma=0.9):
    y, x = np.indices(shape)
    each = [np.exp(-((x - u) ** 2 + (y - v) ** 2) / (2 * sigma**2)) for u, v in centres]
    return (np.sum(each, axis=0) / (2 * np.pi * sigma**2)).astype(np.float32)


def test_local_maxima_are_x_then_y_and_above_the_floor():
    found = peaks.local_maxima(spots((50, 7), (0, 39)), 5, floor=0.01)
    assert found.xy.tolist() == [[50, 7], [0, 39]]
    assert len(peaks.local_maxima(np.zeros((9, 9), np.float32))) == 0


def test_a_flat_top_is_one_point():
    flat = np.zeros((20, 20), np.float32)
    flat[4:7, 10:15] = 1
    assert peaks.local_maxima(flat).xy.tolist() == [[12, 5]]


@pytest.mark.parametrize(("side", "iou"), [(7, 0), (7, 0.3), (17, 0.2), (3, 0.7)])
def test_box_nms_equals_the_textbook_loop(side, iou):
    scores = np.random.default_rng(0).random((24, 31), np.float32).round(1)
    kept = []
    for y, x in sorted(np.argwhere(scores > 0.5).tolist(), key=lambda cell: -scores[tuple(cell)]):
        shared = [max(0, side - abs(x - u)) * max(0, side - abs(y - v)) for u, v in kept]
        if all(area / (2 * side**2 - area) <= iou for area in shared):
            kept.append([x, y])
    assert peaks.box_nms(scores, side, iou, 0.5).xy.tolist() == kept


@pytest.mark.parametrize("iou", [0, 0.4, 1])
def test_box_nms_equals_brute_force_across_chunks_and_negative_scores(iou):
    scores = np.random.default_rng(1).normal(size=(45, 50)).round(1)
    kept = np.empty((0, 2), int)
    for index in np.argsort(-scores, axis=None, kind="stable"):
        xy = np.unravel_index(index, scores.shape)[::-1]
        areas = (5 - np.abs(kept - xy)).clip(0).prod(axis=1)
        if scores.flat[index] > -1 and (areas / (50 - areas) <= iou).all():
            kept = np.vstack([kept, xy])
    assert np.array_equal(peaks.box_nms(scores, 5, iou, -1).xy, kept)
    assert len(peaks.box_nms(scores, 5, iou, 10)) == 0


def test_a_component_is_its_centroid_scored_by_its_peak():
    blobs = np.zeros((10, 12), np.float32)
    blobs[2, 3:6], blobs[7, 9] = (0.625, 0.625, 0.875), 0.5
    found = peaks.components(blobs, 0.5)
    assert (found.xy.tolist(), found.scores.tolist()) == ([[4, 2]], [0.875])


def test_mass_gives_sub_pixel_positions_and_parts_touching_pores():
    truth = [(10.3, 20.6), (40, 10), (41.2, 11)]
    assert len(peaks.local_maxima(spots(*truth), 3, 0.01)) == 2
    found = peaks.by_mass(spots(*truth), floor=0.4)
    assert np.array(sorted(found.xy.tolist())) == pytest.approx(np.array(truth), abs=0.05)
