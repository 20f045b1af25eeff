"""Ready-made models: the classic estimators, and deep networks."""

from nn.models.autoencoder import Autoencoder
from nn.models.encoder import TableEncoder
from nn.models.estimator import ConvergenceWarning, NotFittedError
from nn.models.gan import GAN
from nn.models.linear import LeastSquaresClassifier, LogisticRegression, SoftmaxRegression
from nn.models.mlp import MLPClassifier, MLPRegressor
from nn.models.perceptron import Perceptron
from nn.models.pretraining import fine_tune, pretrain
from nn.models.resnet import ResNet, resnet18
from nn.models.threshold import McCullochPitts

__all__ = [
    "GAN",
    "Autoencoder",
    "ConvergenceWarning",
    "LeastSquaresClassifier",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
    "McCullochPitts",
    "NotFittedError",
    "Perceptron",
    "ResNet",
    "SoftmaxRegression",
    "TableEncoder",
    "fine_tune",
    "pretrain",
    "resnet18",
]
