"""PyTorch Hub. Programs can import it; nothing can be downloaded."""

from typing import NoReturn

from glassgrad.torch._missing import lacks, refuse

__getattr__ = lacks(__name__)


def load(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs PyTorch Hub."""
    refuse("torch.hub.load()", "PyTorch Hub")


def load_state_dict_from_url(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs PyTorch Hub."""
    refuse("torch.hub.load_state_dict_from_url()", "PyTorch Hub")


def download_url_to_file(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs PyTorch Hub."""
    refuse("torch.hub.download_url_to_file()", "PyTorch Hub")
