"""Ready-made models: the classic estimators, and deep networks."""

from nn.models.autoencoder import Autoencoder
from nn.models.encoder import TableEncoder
from nn.models.estimator import ConvergenceWarning, NotFittedError
from nn.models.gan import GAN
from nn.models.pretraining import fine_tune, pretrain
from nn.models.resnet import ResNet, resnet18
from nn.models.threshold import McCullochPitts

__all__ = [
    "GAN",
    "Autoencoder",
    "ConvergenceWarning",
    "McCullochPitts",
    "NotFittedError",
    "ResNet",
    "TableEncoder",
    "fine_tune",
    "pretrain",
    "resnet18",
]
