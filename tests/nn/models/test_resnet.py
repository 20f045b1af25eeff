import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn


def test_resnet18_has_torchvisions_keys_and_size():
    def normalised(conv, norm):
        state = ["weight", "bias", "running_mean", "running_var", "num_batches_tracked"]
        return [f"{conv}.weight", *(f"{norm}.{name}" for name in state)]

    keys = normalised("conv1", "bn1")
    for block in [f"layer{stage}.{i}" for stage in (1, 2, 3, 4) for i in (0, 1)]:
        keys += normalised(f"{block}.conv1", f"{block}.bn1")
        keys += normalised(f"{block}.conv2", f"{block}.bn2")
        if block in ("layer2.0", "layer3.0", "layer4.0"):
            keys += normalised(f"{block}.downsample.0", f"{block}.downsample.1")
    model = nn.resnet18()
    assert list(model.state_dict()) == [*keys, "fc.weight", "fc.bias"]
    assert sum(p.size for p in model.parameters()) == 11_689_512


def pytorch_resnet18(state, x):
    """The published architecture in PyTorch's functions, reading a state by torchvision's keys."""
    from torch.nn import functional as F

    def unit(x, conv, norm, stride, padding):
        x = F.conv2d(x, state[f"{conv}.weight"], None, stride, padding)
        names = ["running_mean", "running_var", "weight", "bias"]
        return F.batch_norm(x, *(state[f"{norm}.{name}"] for name in names), training=True)

    x = F.max_pool2d(unit(x, "conv1", "bn1", 2, 3).relu(), 3, 2, 1)
    for stage in (1, 2, 3, 4):
        for i in (0, 1):
            at, stride = f"layer{stage}.{i}", 2 if stage > 1 and i == 0 else 1
            y = unit(x, f"{at}.conv1", f"{at}.bn1", stride, 1).relu()
            if stride == 2:
                x = unit(x, f"{at}.downsample.0", f"{at}.downsample.1", 2, 0)
            x = (x + unit(y, f"{at}.conv2", f"{at}.bn2", 1, 1)).relu()
    return F.linear(x.mean((2, 3)), state["fc.weight"], state["fc.bias"])


@pytest.mark.full
def test_resnet18_matches_pytorch(tmp_path):
    import torch
    from safetensors.torch import load_file

    model, x = nn.resnet18(5).double(), np.random.default_rng(0).normal(size=(2, 3, 40, 33))
    nn.save(model, tmp_path / "resnet.safetensors")
    state = load_file(tmp_path / "resnet.safetensors")
    for name, _ in model.named_parameters():
        state[name].requires_grad_()
    ours, theirs = model(x), pytorch_resnet18(state, torch.tensor(x))
    assert_allclose(ours.numpy(), theirs.detach().numpy(), atol=1e-10)
    ours.square().sum().backward()
    theirs.square().sum().backward()
    for name, parameter in model.named_parameters():
        assert_allclose(parameter.grad.numpy(), state[name].grad.numpy(), atol=1e-9, err_msg=name)
    assert_allclose(model.bn1.running_var.numpy(), state["bn1.running_var"].numpy())


def test_gradcheck_at_order_two():
    model = nn.ResNet([1, 1], 2, in_channels=1, width=1)
    x = np.random.default_rng(0).normal(size=(3, 1, 4, 4))
    assert autograd.gradcheck(model, x, order=2).verdict == "pass"


def test_a_block_that_starts_at_zero_is_its_skip():
    model = nn.ResNet([3], width=2, zero_init_residual=True)
    x = np.random.default_rng(0).random((2, 2, 3, 3), np.float32)
    assert_allclose(model.layer1(x).numpy(), x)


def test_refusals():
    with pytest.raises(ValueError, match="resnet18"):
        nn.ResNet(18)
    with pytest.raises(ValueError, match=r"ResNet.*\(batch, 3, height, width\).*\(2, 1, 8, 8\)"):
        nn.ResNet()(np.zeros((2, 1, 8, 8)))


@pytest.mark.full
def test_fifty_layers_train_with_skips_and_stall_without():
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    X = X.reshape(-1, 1, 8, 8) / 16

    def accuracy(residual):
        autograd.seed(0)
        model = nn.ResNet([12, 12], in_channels=1, width=8, residual=residual)
        optimizer = nn.optim.Adam(model.parameters(), lr=0.01)
        nn.fit(
            model,
            X[:1500],
            y[:1500],
            loss=nn.CrossEntropyLoss(),
            optimizer=optimizer,
            scheduler=nn.optim.CosineAnnealingLR(optimizer, 4),
            epochs=4,
            batch_size=30,
            compile=False,
        )
        return np.mean(model.eval()(X[1500:]).numpy().argmax(1) == y[1500:])

    with_skips, without = accuracy(True), accuracy(False)
    assert with_skips > 0.85
    assert without < 0.6


def test_the_children_are_torchvisions_and_give_the_features_in_sequence():
    model, x = nn.resnet18(3).eval(), np.random.default_rng(0).normal(size=(1, 3, 16, 16))
    stages = [f"layer{i}" for i in (1, 2, 3, 4)]
    names = [name for name, _ in model.named_children()]
    assert names == ["conv1", "bn1", "relu", "maxpool", *stages, "avgpool", "fc"]
    features = nn.Sequential(*list(model.children())[:-1])(x)
    assert features.shape == (1, 512, 1, 1)
    assert_allclose(model.fc(features[:, :, 0, 0]).numpy(), model(x).numpy())
