"""PyTorch's functions and modules, checked through PyTorch's own autodiff."""

import copy
import sys

import pytest

from autograd import gradcheck

pytestmark = pytest.mark.full


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


@pytest.fixture
def square(torch):
    """Makes a Function for x² from a rule of (dout, x)."""

    def make(rule):
        class Square(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return x * x

            @staticmethod
            def backward(ctx, dout):
                return rule(dout, *ctx.saved_tensors)

        return Square

    return make


def fault_of(*arguments, **options):
    (fault,) = gradcheck(*arguments, raise_on_failure=False, **options).faults
    return fault


@pytest.mark.parametrize("factor", [2, 2.002])
def test_a_function_deep_in_a_float32_model_and_nothing_is_left_changed(torch, square, factor):
    layers, op = torch.nn, square(lambda dout, x: dout * factor * x)

    class Squared(layers.Module):
        def forward(self, x):
            return op.apply(x)

    block = layers.Sequential(layers.Dropout(0.2), Squared())
    model = layers.Sequential(
        layers.Linear(3, 3), layers.BatchNorm1d(3), block, layers.Linear(3, 1)
    )
    x = torch.randn(4, 3)
    model(x).sum().backward()
    state, draws = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    grads = [(p.grad, p.grad.clone()) for p in model.parameters()]

    report = gradcheck(model, x, raise_on_failure=False)
    if factor == 2:
        assert report and report.ops == 1
    else:
        (fault,) = report.faults
        assert fault.op == "Square" and "1.001 times" in fault.pattern
        assert "def backward(ctx, dout)" in fault.defined
        assert fault.called.endswith("return op.apply(x)  (in 2.1)")
        assert "1.bias" in fault.affected and "3.weight" not in fault.affected
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    for p, (grad, numbers) in zip(model.parameters(), grads, strict=True):
        assert p.grad is grad and torch.equal(grad, numbers)
    assert torch.equal(torch.get_rng_state(), draws) and torch.get_default_dtype() == torch.float32
    assert sys.getprofile() is None


def test_the_true_cause_is_given(torch, square):
    x = torch.randn(3)
    writing = square(lambda dout, x: dout.mul_(2 * x))
    assert fault_of(writing, x).title.endswith("(x) writes to its argument dout")
    once = square(lambda dout, x: dout * 2 * x.detach())
    assert gradcheck(once.apply, x).checked == ["x"]
    assert fault_of(once.apply, x, order=2).title.endswith("is right, but cannot be differentiated")
    assert gradcheck(square(lambda dout, x: dout * 2 * x), x, order=2)
    assert ".item() at" in fault_of(lambda x: x / x.norm().item(), x).cause
    assert "Sqrt" in fault_of(lambda x: torch.where(x > 9, (x - 9).sqrt(), x), x).cause


def test_an_operator_from_torch_library_is_named(torch):
    @torch.library.custom_op("checked::cube", mutates_args=())
    def cube(x: torch.Tensor) -> torch.Tensor:
        return x**3

    def backward(ctx, g):
        return g * 2 * ctx.saved_tensors[0] ** 2

    def keep(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    cube.register_autograd(backward, setup_context=keep)
    fault = fault_of(lambda x: cube(x).tanh(), torch.randn(3))
    assert fault.title == "the backward of operator 'checked::cube' for input 0 (x) is wrong"
    assert "def backward" in fault.defined and "cube(x).tanh()" in fault.called


def test_transforms_inside_the_function(torch):
    w, x = torch.randn(3, requires_grad=True), torch.randn(2, 3)
    assert gradcheck(lambda x: torch.vmap(lambda row: (row * w).sin())(x), x).checked == ["x", "w"]
    assert gradcheck(lambda x: torch.func.grad(lambda y: (y * w).sin().sum())(x), x)
    assert w.dtype == torch.float32 and w.grad is None


def test_pytorchs_own_layers_pass(torch):
    assert gradcheck(torch.nn.TransformerEncoderLayer(4, 2, 8), torch.randn(3, 2, 4))
    assert gradcheck(torch.nn.LSTM(2, 3), torch.randn(3, 2, 2))
    assert gradcheck(torch.nn.Embedding(4, 2, sparse=True), torch.tensor([0, 1, 1]))


def test_a_gradient_by_hand_and_a_tuple_of_inputs(torch):
    x = torch.randn(3)
    assert gradcheck(lambda x: (x.sin().sum(), x.cos()), x, expected=True)
    with pytest.raises(TypeError, match=r"\*inputs"):
        gradcheck(torch.mul, (x, x))
