"""A small map of where the errors are: the last axis across, and all the others down."""

import numpy as np

from trueup.arrays.diagnosis.evidence import Evidence

CLEAN, FEW, MANY, MOST = ".-+#"

_HEIGHT, _WIDTH = 8, 48
_SMALLEST = 8


def draw(evidence: Evidence) -> tuple[str, ...]:
    size = evidence.candidate.size
    if not len(evidence.seen) or size < _SMALLEST:
        return ()
    columns = next(length for length in reversed(evidence.shape) if length > 1)
    rows = size // columns
    height, width = min(rows, _HEIGHT), min(columns, _WIDTH)
    row, column = np.divmod(evidence.spots.positions, columns)
    cells = row * height // rows * width + column * width // columns
    bad = np.bincount(cells, evidence.spots.weights, height * width)
    heights = np.diff(-(-np.arange(height + 1) * rows // height))
    widths = np.diff(-(-np.arange(width + 1) * columns // width))
    share = bad.reshape(height, width) / np.outer(heights, widths)
    if evidence.bad_count > 0.99 * size:  # a sample would leave holes that are not there
        share[:] = 1
    marks = np.array([CLEAN, FEW, MANY, MOST])[np.digitize(share, [0, 0.05, 0.4], right=True)]
    return tuple("".join(line) for line in marks.tolist())
