"""PyTorch's functions and modules, checked through PyTorch's own autodiff."""

import copy
import sys
from concurrent.futures import ThreadPoolExecutor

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


def test_a_function_is_named_through_an_alias_and_when_it_is_defined_in_the_call(torch, square):
    x, wrong = torch.randn(3), square(lambda dout, x: dout * x).apply
    assert fault_of(lambda x: wrong(x).sin(), x).op == "Square"
    assert fault_of(lambda x: square(lambda dout, x: dout * x).apply(x), x).op == "Square"

    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(x, by=2.0):
            return torch.from_numpy(x.detach().numpy() * by)

        @staticmethod
        def setup_context(ctx, inputs, output):
            pass

        @staticmethod
        def backward(ctx, g):
            return 2 * g, None

    assert gradcheck(lambda x: Scale.apply(x), x).ops == 1
    assert "Scale.apply(x, 3.0)" in fault_of(lambda x: Scale.apply(x, 3.0), x).called


def test_a_pytorch_that_is_too_old_is_named(torch, monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.6.0+cpu")
    with pytest.raises(RuntimeError, match=r"PyTorch 2\.7 or later, but this is PyTorch 2\.6\.0"):
        gradcheck(torch.sin, torch.ones(2))


@pytest.mark.parametrize("on_class", [False, True])
def test_a_function_that_keeps_a_float32_mask_on_its_ctx_or_on_its_class(torch, on_class):
    class Mask(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            keeper = Mask if on_class else ctx
            keeper.slope = torch.Tensor(len(x)).copy_(x.cos())
            return torch.Tensor(len(x)).copy_(x.sin())

        @staticmethod
        def backward(ctx, g):
            return g * (Mask if on_class else ctx).slope

    report = gradcheck(lambda x: Mask.apply(Mask.apply(x)), torch.randn(3), raise_on_failure=False)
    assert "overwrites" in report.faults[0].cause if on_class else report.ops == 2 and report


def test_a_view_under_no_grad(torch):
    def softmax(x):
        with torch.no_grad():
            peak = x.view(-1).max()
        return (x - peak).softmax(1)

    assert gradcheck(softmax, torch.randn(2, 3))


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint(torch, reentrant):
    from torch.utils.checkpoint import checkpoint

    w = torch.randn(3, requires_grad=True)

    def f(x):
        return checkpoint(lambda y: (y * w).sin(), x, use_reentrant=reentrant)

    assert gradcheck(f, torch.randn(3)).checked == ["x", "w"] and w.grad is None


def test_a_complex_parameter_is_checked(torch, square):
    w, x = torch.randn(2, dtype=torch.cfloat, requires_grad=True), torch.randn(2)
    right, wrong = square(lambda g, z: g * 2 * z.conj()), square(lambda g, z: g * 2 * z)
    assert gradcheck(lambda x: right.apply(w * x), x, order=2).checked == ["x", "w"]
    fault = fault_of(lambda x: wrong.apply(w) * x, x)
    assert (fault.op, fault.affected, w.dtype) == ("Square", ["w"], torch.cfloat)
    assert ".real" in fault.entry or ".imag" in fault.entry


def test_a_module_that_carries_its_hidden_state(torch):
    class Recurrent(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.cell, self.states = torch.nn.GRUCell(2, 2), [torch.zeros(1, 2)]

        def forward(self, x):
            self.states.append(self.cell(x, self.states[-1]))
            return self.states[-1]

    model, x = Recurrent(), torch.randn(1, 2)
    model(x)
    assert gradcheck(model, x) and len(model.states) == 2


def test_fixed_and_inexact(torch):
    class Reverse(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, strength):
            return x

        @staticmethod
        def backward(ctx, g):
            return -g, None

    class Loss(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, target):
            ctx.error = x - target
            return torch.tensor(float((ctx.error**2).sum()))

        @staticmethod
        def backward(ctx, g):
            return 2 * g * ctx.error, None

    x, y = torch.randn(2, 3)
    assert fault_of(Loss, x, y).affected == ["target"]
    assert gradcheck(Loss, x, y, fixed=["target"]).notes == ["held fixed, as fixed= asks: target"]
    assert gradcheck(lambda x, y: Reverse.apply(x.sin(), y) * y, x, y, inexact="Reverse", order=2)
    padded = torch.nn.Embedding(3, 2, padding_idx=0)
    assert gradcheck(padded, torch.tensor([0, 1]), inexact=["embedding"])


def test_other_threads_keep_their_dtype_and_their_modules(torch):
    other, found = torch.nn.Linear(2, 2), set()

    def f(x):
        with ThreadPoolExecutor(1) as pool:
            found.add(pool.submit(lambda: other(torch.zeros(2)).dtype).result())
        return x.sin()

    assert gradcheck(f, torch.ones(2)) and found == {torch.float32}


def test_a_gradient_by_hand_and_a_tuple_of_inputs(torch):
    x = torch.randn(3)
    assert gradcheck(lambda x: (x.sin().sum(), x.cos()), x, expected=True)
    with pytest.raises(TypeError, match=r"\*inputs"):
        gradcheck(torch.mul, (x, x))
