"""`torch.utils.tensorboard`, which can be imported."""

from glassgrad.torch._missing import refuse


class SummaryWriter:
    """Making one raises."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        refuse("SummaryWriter()", "a writer of TensorBoard's files")
