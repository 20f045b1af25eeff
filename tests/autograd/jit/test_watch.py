"""Roundabout ways for a step to read a factor. Each gives a function, and a way from 2 to 3."""

import argparse
import collections
import dataclasses
import functools
import sys
import types

import pytest

import autograd
import nn
from autograd import Tensor

FACTOR = 2
WAYS = []


def way(function):
    WAYS.append(function)
    return function


def rebind(patch):
    return lambda: patch.setitem(globals(), "FACTOR", 3)


@way
def code_replaced_in_place(patch):
    def scale(x):
        return 2 * x

    return scale, lambda: patch.setattr(scale, "__code__", (lambda x: 3 * x).__code__)


@way
def a_default(patch):
    def scale(x, k=2):
        return k * x

    return scale, lambda: patch.setattr(scale, "__defaults__", (3,))


@way
def an_attribute_of_a_function(patch):
    def scale(x):
        return scale.k * x

    scale.k = 2
    return scale, lambda: patch.setattr(scale, "k", 3)


@way
def a_constructor(patch):
    class Scaled:
        def __init__(self, x):
            self.x = FACTOR * x

    return lambda x: Scaled(x).x, rebind(patch)


@way
def the_constructor_of_a_dataclass(patch):
    @dataclasses.dataclass
    class Scaled:
        x: Tensor

        def __post_init__(self):
            self.x = FACTOR * self.x

    return lambda x: Scaled(x).x, rebind(patch)


@way
def an_operator(patch):
    class Scale:
        def __matmul__(self, x):
            return FACTOR * x

    scale = Scale()
    return lambda x: scale @ x, rebind(patch)


@way
def the_dict_of_globals(patch):
    return lambda x: globals()["FACTOR"] * x, rebind(patch)


@way
def a_static_method(patch):
    class Settings:
        k = staticmethod(lambda: 2)

    return lambda x: Settings.k() * x, lambda: patch.setattr(Settings, "k", staticmethod(lambda: 3))


@way
def a_property(patch):
    class Settings:
        k = property(lambda self: 2)

    settings = Settings()
    return lambda x: settings.k * x, lambda: patch.setattr(Settings, "k", property(lambda self: 3))


class Twice(nn.Module):
    def forward(self, x):
        return 2 * x


class Thrice(nn.Module):
    def forward(self, x):
        return 3 * x


@way
def a_method_that_was_inherited(patch):
    class Child(Twice):
        pass

    return Child(), lambda: patch.setattr(Child, "forward", Thrice.forward)


@way
def another_class(patch):
    model = Twice()
    return model, lambda: patch.setattr(model, "__class__", Thrice)


@way
def a_computed_name_on_a_class(patch):
    class Settings:
        k0, k1 = 1, 1

    def scale(x):
        return sum(getattr(Settings, f"k{i}") for i in range(2)) * x

    return scale, lambda: patch.setattr(Settings, "k1", 2)


@way
def every_slot(patch):
    @dataclasses.dataclass(slots=True)
    class Settings:
        unnamed: int = 2

    settings = Settings()
    return (
        lambda x: dataclasses.astuple(settings)[0] * x,
        lambda: patch.setattr(settings, "unnamed", 3),
    )


@way
def an_import_inside_the_step(patch):
    patch.setitem(sys.modules, "my_settings", module := types.ModuleType("my_settings"))
    module.K = 2

    def scale(x):
        from my_settings import K

        return K * x

    return scale, lambda: patch.setattr(module, "K", 3)


@way
def a_view_of_a_dict(patch):
    settings = {"k": 2}
    values = settings.values()
    return lambda x: sum(values) * x, lambda: settings.update(k=3)


@way
def the_order_of_a_dict(patch):
    settings = collections.OrderedDict(a=3, b=2)
    return lambda x: [*settings.values()][-1] * x, lambda: settings.move_to_end("a")


@way
def a_cache_that_is_cleared(patch):
    factor = functools.cache(lambda: FACTOR)
    return lambda x: factor() * x, lambda: (rebind(patch)(), factor.cache_clear())


def follows(function, change):
    step = autograd.compile(function, backend="numpy", strict=True)
    before = [step(Tensor(5.0)).item() for _ in range(4)]
    assert "program 1" in step.report() and "again" not in step.report()
    change()
    return before + [step(Tensor(5.0)).item() for _ in range(4)] == [10] * 4 + [15] * 4


@pytest.mark.parametrize("make", WAYS)
def test_a_change_is_followed(make, monkeypatch):
    assert follows(*make(monkeypatch))


class Bag(dict):
    __getattr__ = dict.__getitem__


class Table(collections.UserDict):
    pass


@pytest.mark.parametrize("kind", [collections.UserDict, collections.ChainMap, Table, Bag])
def test_an_entry_of_another_kind_of_mapping(kind):
    settings = kind({"k": 2})
    assert follows(lambda x: settings["k"] * x, lambda: settings.update(k=3))


def test_a_dict_with_attribute_access_as_an_argument():
    step = autograd.compile(lambda x, settings: settings.k * x, backend="numpy", strict=True)
    assert step(Tensor(5.0), Bag(k=2)).item() == 10


@pytest.mark.parametrize(
    "make",
    [
        types.SimpleNamespace,
        argparse.Namespace,
        lambda: types.ModuleType("my_settings"),
        lambda: type("Settings", (), {}),
    ],
)
def test_an_attribute_that_comes_later(make):
    settings = make()
    assert follows(lambda x: getattr(settings, "k", 2) * x, lambda: setattr(settings, "k", 3))
