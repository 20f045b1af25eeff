"""Runs scripts on the real PyTorch, with the random numbers that glassgrad.torch would draw.

A seed gives other numbers in the two libraries. So each of PyTorch's sources of randomness is
replaced here by ours, and the same seed then gives the same weights, batches and masks.

usage: python on_pytorch.py script.py ...    which writes script.txt for each, in this folder
"""

import contextlib
import runpy
import sys
from pathlib import Path

import numpy as np
import torch

from glassgrad import torch as ours


def to_ours(x):
    if isinstance(x, torch.Tensor):
        return ours.tensor(x.detach().numpy())
    if isinstance(x, torch.dtype):
        return getattr(ours, str(x).removeprefix("torch."))
    return str(x) if isinstance(x, torch.device) else x


def from_ours(function):
    def draw(*args, **kwargs):
        result = function(*map(to_ours, args), **{k: to_ours(x) for k, x in kwargs.items()})
        return torch.from_numpy(np.array(result.detach().numpy()))

    return draw


def filling(function):
    def fill(tensor, *args, **kwargs):
        tensor.data.copy_(from_ours(function)(tensor, *args, **kwargs))
        return tensor

    return fill


def dropout(input, p=0.5, training=True, inplace=False):
    return input * from_ours(ours.nn.functional.dropout)(torch.ones_like(input), p, training)


def set_default_dtype(dtype, original=torch.set_default_dtype):
    original(dtype)
    ours.set_default_dtype(to_ours(dtype))


def share_randomness():
    torch.manual_seed, torch.Generator = ours.manual_seed, ours.Generator
    torch.set_default_dtype = set_default_dtype
    for name in ["rand", "randn", "randn_like", "randint", "multinomial"]:
        setattr(torch, name, from_ours(getattr(ours, name)))
    torch.randperm = lambda n, generator: torch.tensor(permutation(n))
    torch.Tensor.uniform_ = filling(ours.nn.init.uniform_)
    torch.Tensor.normal_ = filling(ours.nn.init.normal_)
    torch.nn.functional.dropout = dropout
    torch.distributions.normal._standard_normal = from_ours(
        lambda shape, dtype, device: ours.randn(tuple(shape), dtype=dtype)
    )
    data = torch.utils.data
    data.dataset.randperm = torch.randperm
    data.RandomSampler.__iter__ = lambda self: iter(permutation(len(self)))


def permutation(n):
    return list(ours.utils.data.RandomSampler(range(n)))


if __name__ == "__main__":
    import torch._dynamo  # the optimisers load it, and it must see the original functions

    share_randomness()
    torch.compile = lambda module: module  # which would need a C++ compiler, and a minute
    for script in map(Path, sys.argv[1:]):
        sys.argv = [str(script)]
        torch.set_default_dtype(torch.float32)
        with open(f"{script.stem}.txt", "w") as output, contextlib.redirect_stdout(output):
            runpy.run_path(str(script), run_name="__main__")
