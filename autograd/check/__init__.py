"""Checking gradients against finite differences, op by op."""

from autograd.check.checker import gradcheck
from autograd.check.numerical import numerical_grad
from autograd.check.report import GradcheckError

__all__ = ["GradcheckError", "gradcheck", "numerical_grad"]
