"""Published weights, against the libraries that they were published for. It downloads 400 MB."""

import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


def test_distilgpt2_gives_the_logits_and_the_text_of_transformers():
    import torch
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer
    from transformers import GPT2LMHeadModel

    names = "config.json", "model.safetensors", "tokenizer.json"
    folder = [Path(hf_hub_download("distilbert/distilgpt2", name)).parent for name in names][-1]
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokens = [tokenizer.encode("The chain rule says that the derivative of").ids]
    theirs, ours = GPT2LMHeadModel.from_pretrained(folder), nn.GPT.from_pretrained(folder)
    with torch.no_grad(), autograd.no_grad():
        expected, logits = theirs(torch.tensor(tokens)).logits.numpy(), ours(tokens).numpy()
    print("largest difference:", abs(logits - expected).max())
    assert_allclose(logits, expected, rtol=0, atol=1e-3, strict=True)
    text = theirs.generate(torch.tensor(tokens), max_new_tokens=20, do_sample=False).tolist()
    assert ours.generate(tokens, 20, temperature=0).tolist() == text


def test_resnet18_gives_the_logits_of_timm(monkeypatch):
    import torch
    from huggingface_hub import hf_hub_download

    # timm imports torchvision for its image transforms. Its ResNet uses none of it, and PyPI's
    # torchvision does not load beside a CPU build of PyTorch.
    parts = ["", ".ops", ".ops.misc", ".transforms", ".transforms.functional", ".datasets"]
    for part in [*parts, ".models", ".models.feature_extraction"]:
        monkeypatch.setitem(sys.modules, f"torchvision{part}", MagicMock())
    import timm

    path = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    theirs = timm.create_model("resnet18", checkpoint_path=path).eval()
    ours = nn.load(path, into=nn.resnet18()).eval()
    images = np.random.default_rng(0).normal(size=(2, 3, 224, 224)).astype(np.float32)
    with torch.no_grad(), autograd.no_grad():
        expected, logits = theirs(torch.tensor(images)).numpy(), ours(images).numpy()
    print("largest difference:", abs(logits - expected).max())
    assert_allclose(logits, expected, rtol=0, atol=1e-4, strict=True)
