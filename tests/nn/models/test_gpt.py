import copy
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from nn import functional as F

TOKENS = np.random.default_rng(0).integers(0, 7, (2, 6))


def opinionated(dropout=0.0):
    """A small GPT whose weights are large enough for its predictions to depend on the text."""
    model = nn.GPT(7, 8, 2, 2, 4, dropout, dtype=np.float64)
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.8)
    return model


def test_a_token_sees_only_those_before_it_and_a_cache_changes_nothing():
    model, cache = opinionated(), {}
    parts = [model(TOKENS[:, a:b], cache=cache).numpy() for a, b in [(0, 2), (2, 3), (3, 6)]]
    assert_allclose(np.concatenate(parts, 1), model(TOKENS).numpy(), atol=1e-12)
    assert_allclose(model(TOKENS[1]).numpy(), model(TOKENS)[1].numpy(), atol=1e-12)
    with pytest.raises(ValueError, match="at most 8 tokens, but got 12"):
        model(TOKENS, cache=cache)


@pytest.mark.parametrize("copied", [dict, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_the_cache_continues_the_prompt_on_its_own(copied):
    model, cache = opinionated(), {}
    with autograd.no_grad():
        model(TOKENS[:, :4], cache=cache)
    for twin, kept in [(copy.deepcopy(model), copied(cache)), (model, cache)]:
        assert_allclose(twin(TOKENS[:, 4:], cache=kept).numpy(), model(TOKENS)[:, 4:].numpy())
    with pytest.raises(ValueError, match="not from a GPT of 1 blocks"):
        nn.GPT(7, 8, 1, 2, 4)(TOKENS[:, :1], cache=cache)


def test_prompts_of_unequal_length_each_get_their_own_text():
    model, prompts = opinionated(), [[1], autograd.Tensor([2, 5, 0]), np.array([6, 3])]
    texts = [text.tolist() for text in model.generate(prompts, 7, temperature=0)]
    assert texts == [model.generate(prompt, 7, temperature=0).tolist() for prompt in prompts]
    assert [*map(len, texts)] == [8, 10, 9]


@pytest.mark.parametrize(
    ("options", "count"),
    [({"top_k": 1}, 1), ({"top_k": 3}, 3), ({"top_p": 0.5}, 4), ({"top_p": 0}, 1)],
)
def test_among_equal_scores_no_more_tokens_are_kept_than_were_asked_for(options, count):
    model = opinionated()
    nn.init.zeros_(model.wte.weight)
    drawn = model.generate(np.zeros((200, 1), int), 1, **options)[:, 1]
    assert set(drawn.tolist()) == set(range(count))


@pytest.mark.full
def test_from_pretrained_reads_bfloat16(tmp_path):
    import safetensors.torch
    import torch

    weights = {k: torch.tensor(x.numpy()).bfloat16() for k, x in opinionated().state_dict().items()}
    theirs = {k: x.t().contiguous() if ".c_" in k else x for k, x in weights.items()}
    safetensors.torch.save_file(theirs, tmp_path / "model.safetensors")
    sizes = {"vocab_size": 7, "n_positions": 8, "n_layer": 2, "n_head": 2, "n_embd": 4}
    (tmp_path / "config.json").write_text(json.dumps(sizes))
    loaded = nn.GPT.from_pretrained(tmp_path).state_dict()
    assert {k: x.tolist() for k, x in loaded.items()} == {k: x.tolist() for k, x in weights.items()}


def test_gradcheck():
    assert autograd.gradcheck(nn.GPT(7, 6, 1, 2, 4), TOKENS).verdict == "pass"


def test_generating_follows_the_seed_also_past_the_block_and_leaves_the_mode():
    model, texts = opinionated(dropout=0.5), []
    for use_cache in (True, False):
        autograd.seed(1)
        texts.append(model.generate(TOKENS[:, :3], 12, use_cache=use_cache).tolist())
    assert texts[0] == texts[1] and np.shape(texts[0]) == (2, 15) and model.training
    greedy = model.generate(TOKENS[0, :2], 5, temperature=0)
    assert greedy[2:].tolist() == model.eval()(greedy[:-1]).argmax(-1)[1:].tolist()
    ended = model.generate(TOKENS[0, :2], 5, temperature=0, eos_token_id=greedy[2].item())
    assert ended.tolist() == greedy[:3].tolist()


@pytest.mark.parametrize("options", [{}, {"top_k": 3}, {"top_p": 0.6}])
def test_tokens_are_drawn_with_the_predicted_probabilities(options):
    model = opinionated()
    p = (model([3])[0] / 2).softmax().numpy()
    likelier = p > p[:, None]
    p *= (likelier.sum(1) < options.get("top_k", 7)) & (likelier @ p < options.get("top_p", 1))
    drawn = model.generate(np.full((5000, 1), 3), 1, 2.0, **options)[:, 1].numpy()
    assert_allclose(np.bincount(drawn, minlength=7) / 5000, p / p.sum(), atol=0.025)
    assert p[drawn].all()


@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.full)])
def test_a_compiled_gpt_learns_a_text_by_heart(backend):
    text, model = np.array([[0, 1, 2, 1, 3, 1, 4, 4, 5]]), nn.GPT(6, 8, 1, 2, 16, dropout=0.05)
    optimizer = nn.optim.AdamW(model.parameters(), lr=0.01)

    def step(x, y):
        optimizer.zero_grad()
        F.cross_entropy(model(x).reshape(-1, 6), y.reshape(-1)).backward()
        optimizer.step()

    step = autograd.compile(step, backend=backend, strict=True)
    for _ in range(100):
        step(text[:, :-1], text[:, 1:])
    assert model.generate([[0]], 8, temperature=0).tolist() == text.tolist()


def test_from_pretrained_downloads_nothing_and_refuses_other_networks(tmp_path):
    with pytest.raises(FileNotFoundError, match="downloads nothing"):
        nn.GPT.from_pretrained("distilgpt2")
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(ValueError, match=r"model_type='gpt2'.*'bert'"):
        nn.GPT.from_pretrained(tmp_path)
