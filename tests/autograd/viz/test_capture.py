"""`capture`, compared with plain runs of the same PyTorch code."""

import copy
import gc

import numpy as np
import pytest

import nn
from autograd import Tensor, capture, draw, explain, explore, topological_order
from autograd.viz.graph import Graph

torch = pytest.importorskip("torch")
F = torch.nn.functional
pytestmark = pytest.mark.full


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, g):
        return 3 * g * ctx.saved_tensors[0] ** 2


def through_a_view(w, x):
    h = x @ w
    row = h[0]
    row.mul_(w[1])
    h[:, 1] += w[0, 0]
    h[2] = w[2] * 2
    return h.sin().sum() + row.sum()


def straight_through(w, x):
    h = x @ w
    h.data = h.data.sign()
    return (h * w).sum()


def second_order(w, x):
    x.requires_grad_()
    (slope,) = torch.autograd.grad((x @ w).tanh().sum(), x, create_graph=True)
    return (slope**2).sum()


def checkpointed(w, x):
    from torch.utils.checkpoint import checkpoint

    def attend(h):
        return F.scaled_dot_product_attention(h[None], h[None], h[None], is_causal=True)

    return checkpoint(attend, x @ w, use_reentrant=False).square().sum()


def blind_query(w, x):
    mask = torch.tensor([[False] * 3, [True, False, True], [True] * 3])
    return F.scaled_dot_product_attention(x[None], w[None], w[None] * 2, mask).square().sum()


PROGRAMS = {
    "residual": lambda w, x: ((h := x @ w) + h.tanh() * h * h - 1 / (2 + w**2)).sum(),
    "square": lambda w, x: (w * w).sum() + torch.cat([w, x, w]).cos().sum(),
    "custom": lambda w, x: (Cube.apply(w) + Cube.apply(Cube.apply(x * w)) + w).sum(),
    "in place": lambda w, x: F.relu(F.linear(x[None], w, w[0]), inplace=True).sum(),
    "several outputs": lambda w, x: sum(c.max(1).values.sum() for c in (x @ w).chunk(3)),
    "detached": lambda w, x: (w + (w.sign() - w).detach() * w.T.data).mul(x).sum(),
    "dropout": lambda w, x: F.dropout(x @ w, 0.5).sum(),
    **{
        f.__name__: f
        for f in (through_a_view, straight_through, second_order, checkpointed, blind_query)
    },
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_value_and_the_gradient_are_pytorchs_and_the_arrows_add_up(name, tmp_path):
    torch.manual_seed(0)
    w, x = torch.randn(3, 3).double().requires_grad_(), torch.randn(3, 3).double()
    torch.manual_seed(1)
    node = capture(PROGRAMS[name], w, x)
    gc.collect()
    assert w.grad is None and not x.requires_grad
    torch.manual_seed(1)
    (loss := PROGRAMS[name](w, x)).backward()
    (leaf,) = (n for n in topological_order(node) if n.label == "w")
    assert node.item() == pytest.approx(loss.item())
    assert np.allclose(leaf.grad.numpy(), w.grad)
    graph = Graph(node, None, "draw")
    assert not graph.mismatched(graph.stored_gradients(), graph.nodes)
    assert np.allclose(explain(node, w).gradient, w.grad)
    assert "∇" in draw(node).source
    explore(node, tmp_path / "page.html")


class Counting(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.norm = torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4)
        self.rnn = torch.nn.LSTM(4, 2)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return self.rnn(self.norm(self.fc(x)))[0].sum() * self.calls


def test_the_model_is_left_as_it_was_and_the_graph_outlives_a_step():
    torch.manual_seed(0)
    model, x = Counting(), torch.randn(5, 3)
    model(x).backward()
    state, gradient = copy.deepcopy(model.state_dict()), model.fc.weight.grad.clone()
    node = capture(model, x)
    assert all(torch.equal(value, state[key]) for key, value in model.state_dict().items())
    assert torch.equal(model.fc.weight.grad, gradient)
    torch.optim.SGD(model.parameters(), lr=1).step()
    story = explain(node, model.fc.weight, names={"net": model})
    assert np.allclose(story.gradient, 2 * gradient, atol=1e-5) and "net.fc.weight" in str(story)
    assert "norm: BatchNorm1d" in draw(node).source
    assert node.site.code.startswith("return self.rnn")


def test_the_first_nan_is_the_op_on_untracked_data(read):
    w = torch.ones(2, requires_grad=True)
    picture = read(draw(capture(lambda x: (x.log() * 2 * w).sum(), torch.tensor([1.0, -1.0]))))
    (box,) = (box for box in picture.boxes if "first NaN" in box.lines)
    assert "log(x)" in box.title


def test_what_cannot_be_captured_is_named():
    w = torch.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match="without calling backward"):
        capture(lambda: w.sum().backward())
    with pytest.raises(RuntimeError, match="inplace"):
        capture(lambda: w.exp().add_(1).sum())
    with pytest.raises(TypeError, match="returns a tensor"):
        capture(lambda: w.sum().item())
    with pytest.raises(TypeError, match="capture"):
        draw(w.sum())
    for f, x in [(nn.Linear(2, 1), np.ones(2)), (lambda x: x.sum(), Tensor([1.0]))]:
        with pytest.raises(TypeError, match="record their own graph"):
            capture(f, x)
    assert w.grad is None and not torch.nn.modules.module._global_forward_hooks
