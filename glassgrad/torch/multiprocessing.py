"""Python's `multiprocessing`. Processes get copies of tensors, and share no memory."""

from multiprocessing import Event as Event
from multiprocessing import Lock as Lock
from multiprocessing import Manager as Manager
from multiprocessing import Pipe as Pipe
from multiprocessing import Pool as Pool
from multiprocessing import Process as Process
from multiprocessing import Queue as Queue
from multiprocessing import SimpleQueue as SimpleQueue
from multiprocessing import Value as Value
from multiprocessing import cpu_count as cpu_count
from multiprocessing import current_process as current_process
from multiprocessing import get_context as get_context
from multiprocessing import get_start_method as get_start_method
from multiprocessing import set_start_method as set_start_method
from typing import NoReturn

from glassgrad.torch._missing import lacks, refuse

__getattr__ = lacks(__name__)


def spawn(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs a process group."""
    refuse("torch.multiprocessing.spawn()", "a process group")
