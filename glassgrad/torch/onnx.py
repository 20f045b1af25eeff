"""ONNX. Programs can import it; nothing can be exported."""

from typing import NoReturn

from glassgrad.torch._missing import lacks, refuse

__getattr__ = lacks(__name__)


def is_in_onnx_export() -> bool:
    """False."""
    return False


def export(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs an ONNX exporter."""
    refuse("torch.onnx.export()", "an ONNX exporter")
