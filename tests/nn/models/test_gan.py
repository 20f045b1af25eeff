import copy

import numpy as np
import pytest

import autograd
import nn

X = np.random.default_rng(0).normal(size=(48, 2))


def weights(model):
    return np.concatenate([t.numpy().ravel() for t in model.state_dict().values()])


@pytest.mark.full
def test_it_covers_every_mode_of_a_mixture():
    rng, angles = np.random.default_rng(0), np.arange(6) * np.pi / 3
    centres = 2 * np.column_stack([np.cos(angles), np.sin(angles)])
    gan = nn.GAN([8, 64, 64, 2])
    optimizer = nn.optim.Adam(gan.parameters(), lr=2e-3, betas=(0.5, 0.999))
    mixture = centres.repeat(256, 0) + 0.1 * rng.normal(size=(1536, 2))
    gan.fit(mixture, epochs=300, scheduler=nn.optim.CosineAnnealingLR(optimizer, 300))
    distances = np.linalg.norm(gan.sample(3000)[:, None] - centres, axis=2)
    shares = (distances < 0.3).mean(0)  # within three standard deviations of each centre
    assert shares.min() > 0.08 and shares.sum() > 0.8


def test_a_step_is_the_textbooks():
    gan = nn.GAN(nn.MLP([3, 5, 2], dtype=np.float64))
    twin = copy.deepcopy(gan)
    autograd.seed(1)
    history = gan.fit(X, epochs=1, batch_size=None, optimizer=nn.optim.SGD(gan.parameters(), 0.1))

    autograd.seed(1)
    fake, losses = twin.generator(autograd.randn(48, 3)), []

    def D(x):
        return twin.discriminator(x).sigmoid()

    for network, loss_of in [
        (twin.discriminator, lambda: -(D(X).log() + (1 - D(fake)).log()).mean()),
        (twin.generator, lambda: -D(fake).log().mean()),
    ]:
        twin.zero_grad()
        (loss := loss_of()).backward()
        nn.optim.SGD(network.parameters(), 0.1).step()
        losses.append([loss.item()])
    np.testing.assert_allclose(list(history.values()), losses)
    np.testing.assert_allclose(weights(gan), weights(twin))


@pytest.mark.full
def test_compiled_training_equals_eager():
    results = []
    for compile in (True, False):
        autograd.seed(0)
        gan = nn.GAN([3, 5, 2]).double()
        history = gan.fit(X, epochs=4, batch_size=16, compile=compile)
        results.append([*weights(gan), *history.generator_loss, *gan.sample(2).ravel()])
    np.testing.assert_allclose(*results, rtol=1e-8)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    def start(seed):
        autograd.seed(seed)
        gan = nn.GAN([3, 5, 2])
        return gan, nn.optim.Adam(gan.parameters())

    unbroken, optimizer = start(0)
    unbroken.fit(X, epochs=3, batch_size=20, optimizer=optimizer)
    gan, optimizer = start(0)
    stop = gan.fit(X, epochs=3, batch_size=20, optimizer=optimizer, callback=lambda history: True)
    nn.save(gan, tmp_path / "gan", optimizer=optimizer)
    gan, optimizer = start(1)
    nn.load(tmp_path / "gan", gan, optimizer=optimizer)
    gan.fit(X, epochs=2, batch_size=20, optimizer=optimizer)
    assert stop.stopped == "callback"
    np.testing.assert_array_equal(weights(gan), weights(unbroken))


def test_it_makes_images_from_noise_of_any_shape():
    generator = nn.Sequential(nn.ConvTranspose2d(3, 1, 4), nn.BatchNorm2d(1))
    gan = nn.GAN(generator, nn.Conv2d(1, 1, 4), latent_dim=(3, 1, 1))
    gan.fit(np.ones((9, 1, 4, 4)), epochs=1, batch_size=4)
    before = weights(gan)
    assert gan.sample().shape == (1, 1, 4, 4) and gan.sample().dtype == np.float32
    np.testing.assert_array_equal(weights(gan), before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.GAN([3, 2], nn.MLP([2, 1], output_activation="sigmoid")), "raw scores"),
        (lambda: nn.GAN(nn.Conv2d(1, 1, 1), [1, 1]), "latent_dim"),
        (lambda: nn.GAN(nn.Linear(3, 2)), "needs a discriminator"),
        (lambda: nn.GAN([3, 4]).fit(X, epochs=1), r"\(4,\).*\(2,\)"),
        (lambda: nn.GAN([3, 4]).fit(X, epochs=9999), r"\(4,\).*\(2,\)"),
        (lambda: nn.GAN([3, 2], [2, 2]).fit(X, epochs=1), "one score a row"),
        (lambda: nn.GAN([3, 2]).fit(X * np.nan, epochs=1), "X holds NaN"),
        (lambda: nn.GAN([3, 2]).sample(0), "n must be"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_an_optimiser_must_hold_both_networks():
    gan = nn.GAN([3, 2])
    with pytest.raises(ValueError, match=r"all of gan.parameters"):
        gan.fit(X, epochs=1, optimizer=nn.optim.Adam(gan.generator.parameters()))
