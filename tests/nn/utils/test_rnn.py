import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from autograd import Tensor
from nn.utils import rnn

X, LENGTHS = np.random.default_rng(0).normal(size=(4, 5, 2)), [2, 5, 1, 2]
each_layer = pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])


def read(library, layer, x, h):
    """Every tensor that comes of packing, a recurrent layer and unpacking."""
    lstm = isinstance(layer, library.LSTM)
    packed = library.utils.rnn.pack_padded_sequence(x, LENGTHS, True, enforce_sorted=False)
    out, last = layer(packed, (h, 2 * h) if lstm else h)
    padded, lengths = library.utils.rnn.pad_packed_sequence(out, True, -1.0, total_length=6)
    assert lengths.tolist() == LENGTHS
    return [padded, *(last if lstm else [last])]


@each_layer
def test_a_packed_sequence_is_read_as_if_alone(name):
    layer = getattr(nn, name)(2, 3, 2, bidirectional=True, dtype=np.float64)
    padded, last, *_ = read(nn, layer, X, np.zeros((4, 4, 3)))
    for i, n in enumerate(LENGTHS):
        out, end = layer(X[i, :n])
        assert_allclose(padded[i, :n].numpy(), out.numpy(), atol=1e-14)
        assert_allclose(last[:, i].numpy(), (end[0] if name == "LSTM" else end).numpy(), atol=1e-14)
        assert (padded[i, n:] == -1).all()


def test_packing_passes_gradcheck_and_compiles():
    layer, h = nn.GRU(2, 2, bidirectional=True, dtype=np.float64), np.ones((2, 4, 2))

    def loss(x):
        return sum(y.sin().sum() for y in read(nn, layer, x, h))

    assert autograd.gradcheck(loss, X).verdict == "pass"

    def gradient(x):
        with autograd.no_grad():
            return autograd.grad(loss)(x)

    compiled = autograd.compile(gradient, backend="numpy", strict=True)
    for i in range(4):
        assert_allclose(compiled(X + i).numpy(), gradient(X + i), atol=1e-12)


@pytest.mark.full
@each_layer
def test_values_and_gradients_are_pytorchs(name):
    import torch

    ours, theirs = (
        getattr(library, name)(2, 3, 2, bidirectional=True).double() for library in (nn, torch.nn)
    )
    ours.load_state_dict({key: x.numpy() for key, x in theirs.state_dict().items()})
    arrays = X, np.random.default_rng(1).normal(size=(4, 4, 3))
    a, b = [Tensor(x, True) for x in arrays], [torch.tensor(x, requires_grad=True) for x in arrays]
    results = read(nn, ours, *a), read(torch.nn, theirs, *b)
    for result in results:
        sum(y.sin().sum() for y in result).backward()
    gradients = (
        [x.grad for x in (*a, *ours.parameters())],
        [x.grad for x in (*b, *theirs.parameters())],
    )
    for x, y in [*zip(*results, strict=True), *zip(*gradients, strict=True)]:
        assert_allclose(x.numpy(), y.detach().numpy(), atol=1e-12)


def test_padding_and_packing_lists():
    sequences = [[1, 2, 3], [4, 5], [6]]
    assert rnn.pad_sequence(sequences, True, 9, "left").tolist() == [
        [1, 2, 3],
        [9, 4, 5],
        [9, 9, 6],
    ]
    packed = rnn.pack_sequence(sequences)
    assert packed.data.tolist() == [1, 4, 6, 2, 5, 3] and packed.batch_sizes.tolist() == [3, 2, 1]
    assert rnn.pad_packed_sequence(packed)[0].tolist() == rnn.pad_sequence(sequences).tolist()


@pytest.mark.parametrize(
    ("lengths", "message"),
    [
        (LENGTHS, "enforce_sorted"),
        ([6, 2, 2, 1], "from 1 to 5, but got 6"),
        ([1] * 5, "batch_first"),
    ],
)
def test_refusals(lengths, message):
    with pytest.raises(ValueError, match=message):
        rnn.pack_padded_sequence(X, lengths, batch_first=True)


@pytest.mark.parametrize(
    ("dtype", "value"), [(np.uint8, -100), (np.int64, 0.5), (np.float16, -1e9)]
)
def test_a_padding_value_that_the_dtype_cannot_hold_is_refused(dtype, value):
    sequences = [np.ones(2, dtype), np.ones(1, dtype)]
    with pytest.raises(ValueError, match="cannot hold the padding value"):
        nn.utils.rnn.pad_sequence(sequences, padding_value=value)
    with pytest.raises(ValueError, match="cannot hold the padding value"):
        nn.utils.rnn.pad_packed_sequence(nn.utils.rnn.pack_sequence(sequences), padding_value=value)
