"""The cases of the layers that are single ops, each beside its textbook formula."""

import numpy as np

from autograd.ops import fused
from autograd.ops.operands import Operand
from tests.autograd.op_cases.table import case, each, real


def twins(op, plain, **options):
    """A formula that is `op` on nodes, and `plain` on the arrays of NumPy or PyTorch."""

    def formula(m, *xs):
        on_nodes = any(isinstance(x, Operand) for x in xs)
        return op(*xs, **options) if on_nodes else plain(m, *xs, **options)

    return formula


def gelu(m, x, approximate):
    if approximate == "none":
        return x * (1 + m.erf(x / 2**0.5)) / 2
    return x * (1 + m.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2


def layer_norm(m, x, weight, bias, eps):
    deviation = x - m.mean(x, -1, keepdims=True)
    return deviation / m.sqrt(m.mean(deviation**2, -1, keepdims=True) + eps) * weight + bias


def attention(m, q, k, v, scale, causal):
    scores = q @ m.swapaxes(k, -1, -2) * scale
    hidden = causal * (1 - np.tri(*scores.shape[-2:]))
    return m.softmax(scores - m.asarray(100 * hidden), -1) @ v


def gru(m, x, h, weight, bias):
    states, n = [], h.shape[1]
    for t in range(len(x)):
        hidden = h @ weight.T + bias
        r, z = (m.sigmoid((x[t] + hidden)[:, i : i + n]) for i in (0, n))
        h = (1 - z) * m.tanh(x[t, :, 2 * n :] + r * hidden[:, 2 * n :]) + z * h
        states.append(h)
    return m.stack(states)


CASES = [
    each("gelu", real, formula=twins(fused.gelu, gelu, approximate="none")),
    each("gelu-tanh", real, formula=twins(fused.gelu, gelu, approximate="tanh")),
    case("layer_norm", twins(fused.layer_norm, layer_norm, eps=0.1), "ac,c,c"),
    case("attention", twins(fused.attention, attention, scale=0.5, causal=False), "ab,cb,c2"),
    case(
        "attention-causal", twins(fused.attention, attention, scale=0.5, causal=True), "2ab,2cb,2c2"
    ),
    case("gru", twins(fused.gru, gru), "ba6,a2,62,6"),
]
