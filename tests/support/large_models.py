"""Models of any number of operators, and files past each limit. bench/scaling.py times them."""

from support import tiny_model as tm

CONCATENATION, FULLY_CONNECTED, RELU, FILL = 2, 9, 19, 94
VECTOR = tm.tensor([1, 16])
WEIGHTS = tm.buffer("b", [1] * 256)


def table_chain(count):
    nodes = [tm.operator([i], [i + 1]) for i in range(count)]
    return tm.model([tm.builtin(RELU)], [VECTOR] * (count + 1), nodes)


def residual_chain(count):
    """Each product is followed by a sum with its own input."""
    nodes = []
    for x in range(1, count, 2):
        nodes += [tm.operator([x, 0], [x + 1]), tm.operator([x + 1, x], [x + 2], code_index=1)]
    tensors = [tm.tensor([16, 16], buffer=1)] + [VECTOR] * (len(nodes) + 1)
    codes = [tm.builtin(FULLY_CONNECTED), tm.builtin(tm.ADD)]
    return tm.model(codes, tensors, nodes, buffers=[WEIGHTS], inputs=[1])


def folded_chain(count):
    """All but the last sum are of constants."""
    nodes = [tm.operator([i, 1 if i < count else 0], [i + 1]) for i in range(1, count + 1)]
    tensors = [VECTOR, tm.tensor([1, 16], buffer=1)] + [VECTOR] * count
    return tm.model([tm.builtin(tm.ADD)], tensors, nodes, buffers=[tm.buffer("b", [1] * 16)])


def wide(count):
    """Tensor i is input 0 plus i times input 1. All live until the last operator joins them."""
    nodes = [tm.operator([i if i > 1 else 0, 1], [i + 1]) for i in range(1, count)]
    nodes.append(tm.operator(range(2, count + 1), [count + 1], code_index=1))
    codes = [tm.builtin(tm.ADD), tm.builtin(CONCATENATION)]
    return tm.model(codes, [VECTOR] * (count + 2), nodes, inputs=[0, 1])


def fill(shape):
    tensors = [tm.tensor([len(shape)], tm.INT32, buffer=1), tm.tensor([], buffer=2), tm.tensor([])]
    buffers = [tm.buffer("i", shape), tm.buffer("b", [1])]
    nodes = [tm.operator([0, 1], [2])]
    return tm.model([tm.builtin(FILL)], tensors, nodes, buffers=buffers, inputs=[])


def large_arena(size):
    """Two sums, with one tensor between them."""
    nodes = [tm.operator([0, 1], [2]), tm.operator([2, 0], [3])]
    return tm.model([tm.builtin(tm.ADD)], [tm.tensor([size])] * 4, nodes, inputs=[0, 1])


def joined(count):
    """A step for each of so many copies of the input."""
    nodes = [tm.operator([0] * count, [1])]
    return tm.model([tm.builtin(CONCATENATION)], [VECTOR] * 2, nodes)


def call_tree(depth, calls):
    """Each subgraph calls the next one `calls` times."""
    nodes = [[tm.composite([], [], b"tree", i + 1)] * calls for i in range(depth)]
    called = [tm.subgraph([], each, inputs=[], outputs=[]) for each in [*nodes[1:], []]]
    return tm.model([tm.builtin(tm.COMPOSITE)], [VECTOR], nodes[0], subgraphs=called)


def past_limits():
    """Each file with the words that refuse it, given a memory limit of 900M."""
    relu, node = [tm.builtin(RELU)], tm.operator([0], [1])
    state = {**VECTOR, 5: tm.scalar("B", 1)}
    return {
        "axes, and the limit is 8": tm.model(relu, [tm.tensor([1] * 9)] * 2, [node]),
        "limit of 1000000 tensors": tm.model(relu, [VECTOR] * 1_000_001, [node]),
        "limit of 250000 operators": tm.model(relu, [VECTOR] * 2, [node] * 250_001),
        "limit of 4096 outputs": tm.model(relu, [VECTOR] * 2, [node], outputs=[1] * 4097),
        "limit of 4096 variables": tm.model(relu, [state] * 4097, [], inputs=[]),
        "limit of 16 levels of subgraphs": call_tree(10_000, 1),
        "operators in subgraphs, counting each call": call_tree(15, 10),
        "limit of 500000 steps": joined(500_001),
        "limit of 2147483647 bytes in a tensor": fill([2, 2**30]),
        "limit of 8 times its size": tm.model(
            relu, [tm.tensor([1], name=b"n" * 100_000)] * 100_000, [node]
        ),
        "memory limit is 943718400 bytes": large_arena(2**30),
    }
