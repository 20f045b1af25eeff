import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nn
from autograd import Tensor


class Nested(nn.Module):
    """It never calls super().__init__()."""

    def __init__(self):
        self.layers = [nn.Linear(2, 2), (nn.BatchNorm1d(2),)]
        self.heads = {"a": nn.Linear(2, 1, bias=False), "scale": [nn.Parameter([2.0])]}
        self.offset = nn.Parameter(0.5)
        self.note = Tensor([1.0])

    def forward(self, x):
        hidden = self.layers[1][0](self.layers[0](x))
        return self.heads["a"](hidden) * self.heads["scale"][0] + self.offset


X = np.array([[1.0, 2.0], [0.0, -1.0], [3.0, 1.0]])


def contents(module):
    return {name: tensor.tolist() for name, tensor in module.state_dict().items()}


def test_everything_is_found_inside_plain_containers():
    model = Nested()
    assert [name for name, _ in model.named_parameters()] == [
        "heads.scale.0",
        "offset",
        "layers.0.weight",
        "layers.0.bias",
        "layers.1.0.weight",
        "layers.1.0.bias",
        "heads.a.weight",
    ]
    assert [name for name, _ in model.named_children()] == ["layers.0", "layers.1.0", "heads.a"]
    assert model.named_buffers()[0][0] == "layers.1.0.running_mean"
    assert next(model.parameters()) is model.heads["scale"][0]
    model.layers.append(nn.Linear(1, 1))
    assert len(model.parameters()) == 9


def test_a_set_of_layers_is_refused_rather_than_skipped():
    model = nn.Module()
    model.layers = {nn.Linear(1, 1)}
    with pytest.raises(TypeError, match="'layers'"):
        model.parameters()


def test_a_tied_parameter_is_listed_once_and_saved_under_both_names():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    model[1].weight = model[0].weight
    model.append(model[0])
    assert len(model.parameters()) == 1
    assert list(model.state_dict()) == ["0.weight", "1.weight", "2.weight"]
    twin = copy.deepcopy(model)
    assert twin[1].weight is twin[0].weight is not model[0].weight


def test_a_reference_to_the_owner_is_no_endless_loop():
    model = Nested()
    keys = list(model.state_dict())
    model.layers[0].owner = model
    model.layers.append(model.layers)
    assert list(model.eval().state_dict()) == keys
    assert not any(module.training for module in model.modules())
    assert "Linear" in repr(model.apply(id))


def test_modes_reach_every_module_through_its_own_train():
    class Frozen(nn.BatchNorm1d):
        def train(self, mode=True):
            return super().train(False)

    model = nn.Sequential(Nested(), nn.Sequential(Frozen(1)))
    assert not any(module.training for module in model.eval().modules())
    assert [m for m in model.train().modules() if not m.training] == [model[1][0]]
    with pytest.raises(TypeError, match="fit"):
        model.train(X)


def test_freezing_stops_gradients_and_steps():
    model = nn.MLP([2, 3, 1], "tanh")
    optimizer, before = nn.optim.SGD(model.parameters(), lr=0.1), contents(model)
    model(X).sum().backward()
    model[0].freeze()
    model(X).sum().backward()
    optimizer.step()
    changed = [name for name, values in contents(model).items() if values != before[name]]
    assert changed == ["2.weight", "2.bias"]
    model.unfreeze().zero_grad()
    assert all(p.requires_grad and p.grad is None for p in model.parameters())


def test_conversion_keeps_the_objects_and_the_integer_buffers():
    model = Nested()
    model(X).sum().backward()
    weight = model.layers[0].weight
    assert model.double().layers[0].weight is weight
    assert weight.grad.dtype == model(X).dtype == np.float64
    assert [b.dtype for b in model.buffers()] == [np.float64, np.float64, np.int64]
    assert model.to("float32")(X).dtype == np.float32
    with pytest.raises(TypeError, match="float"):
        model.to(int)
    with pytest.raises(ValueError, match="tpu"):
        model.to("tpu")


def test_a_parameter_or_a_buffer_is_not_lost_by_assignment():
    layer = nn.BatchNorm1d(2)
    for new in (layer.weight * 2, np.ones(2)):
        with pytest.raises(TypeError, match=r"'weight' is a Parameter.*\.weight\.data"):
            layer.weight = new
    layer.weight, layer.bias, layer.running_mean = nn.Parameter([3, 4]), None, np.ones(2)
    state = layer.state_dict()
    assert (state["weight"].tolist(), state["running_mean"].tolist()) == ([3, 4], [1, 1])
    assert "bias" not in state


def test_gradients_can_be_zeroed_rather_than_dropped():
    layer = nn.Linear(2, 1)
    layer.weight.sum().backward()
    layer.zero_grad(set_to_none=False)
    assert layer.weight.grad.tolist() == [[0, 0]] and layer.bias.grad is None


def test_parameter_dtypes():
    assert nn.Parameter([1, 2]).dtype == nn.Parameter([1.0]).dtype == np.float32
    assert nn.Parameter(np.ones(2)).dtype == np.float64
    assert nn.Parameter(Tensor([1.0], requires_grad=True) * 2).op is None


def test_a_state_is_a_snapshot_and_loading_copies():
    model = Nested()
    state, before = model.state_dict(), contents(model)
    model(X)
    model.offset.data += 1
    arrays = {name: tensor.numpy() for name, tensor in state.items()}
    model.load_state_dict(arrays)
    arrays["offset"] += 5
    assert contents(model) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("offset"), "lacks 'offset'"),
        (lambda state: state.update(extra=[1.0]), "has no 'extra'"),
        (lambda state: state.update({"heads.a.weight": np.ones((2, 1))}), r"\(2, 1\).*\(1, 2\)"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(change, message):
    model, state = Nested(), Nested().state_dict()
    before = contents(model)
    change(state)
    with pytest.raises(ValueError, match=message):
        model.load_state_dict(state)
    assert contents(model) == before


def test_a_path_is_no_state():
    with pytest.raises(TypeError, match=r"nn\.load"):
        nn.Linear(1, 1).load_state_dict("model.safetensors")


def test_a_partial_state_reports_the_rest():
    layer = nn.Linear(1, 1)
    assert layer.load_state_dict({"bias": [3.0], "x": 0}, strict=False) == (["weight"], ["x"])
    assert layer.bias.tolist() == [3.0]
    assert layer.bias.dtype == np.float32


def test_a_transient_buffer_is_converted_but_not_saved():
    model = nn.Module()
    model.register_buffer("mask", np.ones(2, np.float32), persistent=False)
    assert model.double().mask.dtype == np.float64
    assert not model.state_dict()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_is_equal_and_independent(clone):
    model = Nested()
    model(X).sum().backward()
    twin, before = clone(model), contents(model)
    assert_array_equal(twin.eval()(X).numpy(), model.eval()(X).numpy())
    twin.train()(X)
    twin.offset.data += 1
    assert contents(model) == before
    assert len(twin.parameters()) == len(model.parameters())


def test_apply_visits_inner_modules_first():
    seen = []
    nn.Sequential(nn.Sequential(nn.ReLU()), nn.Tanh()).apply(lambda m: seen.append(type(m)))
    assert seen == [nn.ReLU, nn.Sequential, nn.Tanh, nn.Sequential]


def test_repr_is_nested():
    assert repr(nn.Sequential(nn.Residual(nn.Conv2d(1, 1, 3, padding=1)), nn.ELU())) == (
        "Sequential(\n"
        "  (0): Residual(\n"
        "    (body): Conv2d(1, 1, kernel_size=(3, 3), stride=(1, 1), padding=(1, 1))\n"
        "  )\n"
        "  (1): ELU(alpha=1.0)\n"
        ")"
    )


def test_nodes_know_the_modules_that_made_them():
    model = nn.Sequential(nn.Linear(2, 1))
    scope = model(X).scope
    assert (scope.name, scope.owner, scope.parent.owner) == ("Linear", model[0], model)


def test_two_different_tensors_are_not_loaded_into_a_tied_one():
    tied, apart = (nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)) for _ in range(2))
    tied[1].weight = tied[0].weight
    with pytest.raises(ValueError, match=r"'0.weight' and '1.weight' differ"):
        tied.load_state_dict(apart.state_dict())
    apart.load_state_dict(tied.state_dict())
    assert tied.load_state_dict(apart.state_dict()) == ([], [])


def test_a_gradient_outlasts_freezing():
    layer = nn.Linear(2, 1)
    before = layer.bias.item()
    layer([[1.0, 2.0]]).sum().backward()
    layer.freeze().unfreeze()
    nn.optim.SGD(layer.parameters(), lr=0.5).step()
    assert layer.bias.item() == pytest.approx(before - 0.5)


def test_an_attribute_that_hides_a_method_gets_a_word_and_eval_works():
    model, layer = nn.Module(), nn.Dropout()
    with pytest.warns(UserWarning, match=r"'modules' hides the method Module.modules\(\)"):
        model.modules = [layer]
    nn.Sequential(model).eval()
    assert not layer.training and not model.training


def test_a_state_dict_is_a_read_only_snapshot():
    layer = nn.Linear(2, 1)
    state = layer.state_dict()
    nn.init.zeros_(layer.weight)
    assert state["weight"].all()
    for snapshot in (state["weight"], layer.weight.detach()):
        with pytest.raises(ValueError, match="read-only"):
            nn.init.ones_(snapshot)


def test_a_shape_error_names_the_module():
    class Net(nn.Module):
        def __init__(self, last):
            self.blocks = [nn.Linear(2, 3), nn.Sequential(nn.ReLU(), last)]

        def forward(self, x):
            return self.blocks[1](self.blocks[0](x)) + np.ones(7, np.float32)

    def refuse(x):
        raise ValueError("mine")

    with pytest.raises(ValueError) as caught:
        Net(nn.Linear(4, 1))(X)
    assert str(caught.value).endswith(")\nThis was in the module 'blocks.1.1' (Linear) of Net.")
    with pytest.raises(ValueError, match=r"broadcast.*\n.*module '0' \(Net\) of Sequential"):
        nn.Sequential(Net(nn.Tanh()))(X)
    with pytest.raises(np.exceptions.AxisError, match=r"'blocks.1.1' \(Softmax\) of Net"):
        Net(nn.Softmax(3))(X)
    with pytest.raises(ValueError, match=r"^mine$"):
        Net(refuse)(X)


def test_a_conversion_that_would_overflow_is_refused_and_changes_nothing():
    layer = nn.Linear(1, 1).double()
    layer.bias.data = np.array([1e60])
    with pytest.raises(ValueError, match=r"'bias' holds 1e\+60"):
        layer.float()
    assert layer.weight.dtype == np.float64
