import gzip
import struct
from collections import Counter

import numpy as np
import pytest

import autograd
from nn import datasets


def test_penguins_have_the_published_counts_and_means():
    X, y = datasets.penguins()
    assert Counter(y.tolist()) == {"Adelie": 151, "Chinstrap": 68, "Gentoo": 123}
    np.testing.assert_allclose(X.mean(0), [43.92, 17.15, 200.92, 4201.75], atol=0.01)
    table, y = datasets.penguins(raw=True)
    assert len(table) == len(y) == 344
    assert Counter(table["sex"]) == {"male": 168, "female": 165, None: 11}
    assert np.isnan(table["body_mass_g"]).sum() == 2


@pytest.mark.parametrize(
    ("name", "table"),
    {"AND": "0001", "or": "0111", "nand": "1110", "nor": "1000", "xnor": "1001"}.items(),
)
def test_gates(name, table):
    assert "".join(map(str, datasets.gate(name)[1])) == table


def test_wider_gates():
    assert datasets.xor()[1].tolist() == [0, 1, 1, 0]
    assert datasets.gate("majority", 3)[1].tolist() == [0, 0, 0, 1, 0, 1, 1, 1]
    with pytest.raises(ValueError, match="choose from"):
        datasets.gate("maybe")
    with pytest.raises(ValueError, match="n_inputs"):
        datasets.gate("and", 64)


def test_moons_are_scikit_learns():
    from sklearn.datasets import make_moons

    ours, theirs = (np.column_stack(make(50, noise=0.0)) for make in (datasets.moons, make_moons))
    np.testing.assert_allclose(np.unique(ours, axis=0), np.unique(theirs, axis=0), atol=1e-12)


def test_spiral_arms_are_rotations_of_each_other():
    X, y = datasets.spirals(90, 3, noise=0)
    arms = [sorted(X[y == k] @ [1, 1j], key=abs) for k in range(3)]
    np.testing.assert_allclose(np.divide(arms[1], arms[0]), np.exp(2j * np.pi / 3))
    assert np.bincount(datasets.spirals(100, 3)[1]).tolist() == [34, 33, 33]


@pytest.mark.parametrize("make", [datasets.moons, datasets.spirals])
def test_draws_follow_the_seed_or_their_own(make):
    autograd.seed(1)
    first = make()[0]
    autograd.seed(1)
    own = make(random_state=5)[0]
    np.testing.assert_array_equal(make()[0], first)
    np.testing.assert_array_equal(make(random_state=5)[0], own)
    assert (own != first).any()


IMAGES = struct.pack(">4I", 2051, 2, 2, 3) + bytes(range(244, 256))
LABELS = struct.pack(">2I", 2049, 2) + bytes([7, 1])


def test_an_mnist_folder_with_or_without_gzip(tmp_path):
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(IMAGES))
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(LABELS)
    X, y = datasets.mnist(tmp_path, "test")
    assert (X.shape, X.dtype, X.max(), y.tolist()) == ((2, 2, 3), np.float32, 1.0, [7, 1])
    assert datasets.mnist(str(tmp_path), "test", raw=True)[0][0, 1].tolist() == [247, 248, 249]
    with pytest.raises(FileNotFoundError, match="train-images"):
        datasets.mnist(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(IMAGES)[:-9], "cut short"),
        (gzip.compress(IMAGES[:-1]), "needs 12 bytes"),
        (gzip.compress(LABELS), "not an IDX file"),
        (b"<html>", "damaged"),
    ],
    ids=["gzip", "pixels", "labels", "page"],
)
def test_a_broken_mnist_file_is_named(tmp_path, content, message):
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(ValueError, match=f"train-images.*{message}"):
        datasets.mnist(tmp_path)
