"""Models whose sizes depend on data."""

from support import tiny_model as tm

MEAN, SLICE, WHERE = 40, 65, 109

# x[1 : 1 + size], of six int32.
SLICE_BY_INPUT = tm.model(
    [tm.builtin(SLICE)],
    [
        tm.tensor([6], tm.INT32),
        tm.tensor([1], tm.INT32),
        tm.tensor([1], tm.INT32, buffer=1),
        tm.tensor([], tm.INT32),
    ],
    [tm.operator([0, 2, 1], [3])],
    buffers=[tm.buffer("i", [1])],
    inputs=[0, 1],
)

# The places of the elements that are not 0, among five int32.
NONZERO = tm.model(
    [tm.builtin(WHERE)],
    [tm.tensor([5], tm.INT32), tm.tensor([1, 1], tm.INT64)],
    [tm.operator([0], [1])],
)

# The mean of those places, which depends on how many there are.
MEAN_PLACE = tm.model(
    [tm.builtin(WHERE), tm.builtin(MEAN)],
    [
        tm.tensor([5], tm.INT32),
        tm.tensor([1, 1], tm.INT64),
        tm.tensor([1], tm.INT32, buffer=1),
        tm.tensor([1], tm.INT64),
    ],
    [tm.operator([0], [1]), tm.operator([1, 2], [3], code_index=1)],
    buffers=[tm.buffer("i", [0])],
)
