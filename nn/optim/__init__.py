"""Optimisers, learning-rate schedules and gradient clipping, under PyTorch's names."""

from nn.optim import lr_scheduler
from nn.optim.clipping import clip_grad_norm_, clip_grad_value_
from nn.optim.descent import SGD, Adam, AdamW, RMSprop
from nn.optim.lbfgs import LBFGS
from nn.optim.lr_scheduler import CosineAnnealingLR, LambdaLR, LRScheduler, StepLR
from nn.optim.optimizer import Optimizer

__all__ = [
    "LBFGS",
    "SGD",
    "Adam",
    "AdamW",
    "CosineAnnealingLR",
    "LRScheduler",
    "LambdaLR",
    "Optimizer",
    "RMSprop",
    "StepLR",
    "clip_grad_norm_",
    "clip_grad_value_",
    "lr_scheduler",
]
