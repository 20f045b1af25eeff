"""Steps on the tensors and modules of `glassgrad.torch`."""

import numpy as np
import pytest

import autograd
from glassgrad import torch


class Ramp(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, slope):
        ctx.save_for_backward(x)
        ctx.slope = slope
        return x.clamp(min=0) * slope

    @staticmethod
    def backward(ctx, gradient):
        return gradient * (ctx.saved_tensors[0] > 0) * ctx.slope, None


@pytest.mark.parametrize("tensor", [torch.tensor, torch.from_numpy])
@pytest.mark.sampled(3)
def test_a_training_step_with_a_function_of_ones_own(backend, tensor):
    def train(wrap):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.ReLU(inplace=True))
        optimizer, state = torch.optim.Adam(model.parameters()), model.state_dict()

        @wrap
        def step(x):
            optimizer.zero_grad()
            loss = Ramp.apply(model(x.view(-1, 2)) - 0.1, 2.0).std()
            loss.backward()
            optimizer.step()
            model[0].bias.data.mul_(0.9)
            return loss

        losses = [step(tensor(np.arange(6, dtype="f4") - i)) for i in range(6)]
        assert {type(x) for x in (*losses, model[0].weight.grad)} == {torch.Tensor}
        return [*(x.item() for x in losses), *state["0.bias"].tolist()], step

    ours, step = train(autograd.compile(backend=backend, strict=True))
    np.testing.assert_allclose(ours, train(lambda step: step)[0], 1e-5)
    assert "program 1" in step.report()
