import itertools

import numpy as np
import pandas as pd
import pytest

import autograd
import nn
from nn.utils import data
from nn.utils.data import DataLoader, TensorDataset

ROWS = TensorDataset(np.arange(20.0).reshape(10, 2), np.arange(10))


def labels(loader):
    return [y.tolist() for _, y in loader]


def test_each_pass_has_a_new_order_that_follows_the_seed_and_keeps_rows_whole():
    loader = DataLoader(ROWS, 4, shuffle=True)
    first, second = labels(loader), labels(loader)
    autograd.seed(0)
    assert labels(loader) == first != second and len(loader) == 3
    assert sorted(np.concatenate(first)) == list(range(10))
    assert all((x[:, 0] == 2 * y).all() for x, y in loader)


def test_splits_are_disjoint_and_join_again():
    train, test = data.random_split(ROWS, [7, 3])
    assert sorted(labels(DataLoader(train + test, 10))[0]) == list(range(10))
    assert labels(DataLoader(test, 3)) == [test.indices]
    with pytest.raises(ValueError, match="add up to the 10 examples"):
        data.random_split(ROWS, [7, 2])


def test_a_subclass_is_asked_for_each_example():
    class Numbered(TensorDataset):
        def __getitem__(self, i):
            return super().__getitem__(i)[0], i + 100

    assert labels(DataLoader(data.Subset(Numbered(np.ones(5)), [4, 1]), 2)) == [[104, 101]]


def test_samplers_batches_and_streams():
    class Stream(data.IterableDataset):
        def __iter__(self):
            return ((np.ones(2), i) for i in range(5))

    assert labels(DataLoader(Stream(), 2)) == [[0, 1], [2, 3], [4]]
    assert [y for _, y in DataLoader(Stream(), None)] == [0, 1, 2, 3, 4]
    assert labels(DataLoader(ROWS, batch_sampler=[[3, 1], [0]])) == [[3, 1], [0]]
    short = DataLoader(ROWS, 2, sampler=data.SubsetRandomSampler([5, 6, 7]), drop_last=True)
    assert len(short) == 1 and set(labels(short)[0]) < {5, 6, 7}
    drawn = list(data.WeightedRandomSampler([1, 0, 3], 4000))
    assert np.bincount(drawn) / 4000 == pytest.approx([0.25, 0, 0.75], abs=0.03)
    assert list(DataLoader(["ab", "c"], 2, collate_fn="-".join)) == ["ab-c"]


def test_tables_are_read_by_row():
    table = pd.DataFrame({"a": [1.0, 2.0], "b": [3, 4]}, index=[1, 0])
    assert labels(DataLoader(TensorDataset(table, table["b"]), 2)) == [[3, 4]]
    assert next(iter(DataLoader(table["b"], 2))).tolist() == [3, 4]
    with pytest.raises(TypeError, match="TensorDataset"):
        DataLoader(table)


@pytest.mark.full
def test_collating_is_pytorchs():
    import torch

    batch = [
        {"x": np.float32([i, 1]), "more": (i, i / 2, [True, False]), "name": "a"} for i in (1, 2)
    ]
    ours, theirs = data.default_collate(batch), torch.utils.data.default_collate(batch)
    for a, b in zip(*map(autograd.extend.trees.leaves, (ours, theirs)), strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


def test_refusals():
    with pytest.raises(ValueError, match="pad_sequence"):
        list(DataLoader([np.ones(2), np.ones(3)], 2))
    with pytest.raises(ValueError, match="only one of"):
        DataLoader(ROWS, shuffle=True, sampler=[0])
    with pytest.raises(ValueError, match=r"\(2,\), \(3,\)"):
        TensorDataset([1, 2], [1, 2, 3])


def test_fit_learns_from_a_loader():
    x = np.linspace(-1, 1, 40)[:, None]
    model, loader = nn.Linear(1, 1), DataLoader(TensorDataset(x, 3 * x + 1), 8, shuffle=True)
    optimizer = nn.optim.SGD(model.parameters(), lr=0.3)
    nn.fit(model, loader, loss=nn.MSELoss(), optimizer=optimizer, epochs=10, compile=False)
    assert [model.weight.item(), model.bias.item()] == pytest.approx([3, 1], abs=1e-3)


def test_a_loader_ends_with_the_short_batch_of_an_iterator_that_rewinds_itself():
    class Rewinding:
        position = 0

        def __iter__(self):
            return self

        def __next__(self):
            self.position = (self.position + 1) % 6
            if not self.position:
                raise StopIteration
            return self.position

    loader = DataLoader(Rewinding(), 2)
    for _ in range(2):
        assert [x.tolist() for x in itertools.islice(loader, 9)] == [[1, 2], [3, 4], [5]]


@pytest.mark.parametrize("base", [data.Dataset, object])
def test_a_data_set_may_have_an_attribute_named_columns(base):
    members = {"columns": ["a"], "__len__": lambda self: 2, "__getitem__": lambda self, i: i}
    assert [x.tolist() for x in DataLoader(type("Rows", (base,), members)(), 2)] == [[0, 1]]


def test_a_seed_as_the_generator_gives_each_pass_a_new_order():
    first, second = (DataLoader(ROWS, 10, shuffle=True, generator=3) for _ in range(2))
    assert labels(first) == labels(second) != labels(first)


@pytest.mark.parametrize("replacement", [True, False])
def test_a_sampler_draws_only_what_is_taken(replacement):
    endless = data.RandomSampler(ROWS, replacement, num_samples=10**12)
    assert set(itertools.islice(endless, 500)) == set(range(10))
