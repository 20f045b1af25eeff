"""`torch.utils.model_zoo`, which can be imported. This library downloads nothing."""

from typing import NoReturn

from glassgrad.torch._missing import refuse


def load_url(url: str, *args: object, **kwargs: object) -> NoReturn:
    """Raises. Fetch the file yourself, and pass it to `torch.load`."""
    refuse("load_url()", "a downloader")
