"""What the parameters of `nn` mean, where a docstring leaves that to the texts that many share."""

from autograd import extend
from nn.glossary import estimators, layers, training

explain = extend.Glossary("nn", layers.TEXTS, training.TEXTS, estimators.TEXTS).explain
