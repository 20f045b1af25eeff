"""Running a stage with subnormal numbers taken as zero.

Weight decay drives unused weights down to them, and on x86 each op that meets one takes a hundred
cycles. That makes the later steps of a small fit seven times as slow as the first.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from autograd.jit.native.host import IS_X86, Library, provide
from autograd.jit.native.runtime import builtin_method

_FLUSH = 0x8040  # the bits of MXCSR for results and for inputs

# In native code, so that not even Ctrl-C can leave the thread in this mode.
_SOURCE = f"""
declare void @llvm.x86.sse.stmxcsr(ptr)
declare void @llvm.x86.sse.ldmxcsr(ptr)
declare ptr @PyObject_CallOneArg(ptr, ptr)

define ptr @call(ptr %stage, ptr %arrays) nounwind {{
  %before = alloca i32
  %during = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %before)
  %mode = load i32, ptr %before
  %flushing = or i32 %mode, {_FLUSH}
  store i32 %flushing, ptr %during
  call void @llvm.x86.sse.ldmxcsr(ptr %during)
  %answer = call ptr @PyObject_CallOneArg(ptr %stage, ptr %arrays)
  call void @llvm.x86.sse.ldmxcsr(ptr %before)
  ret ptr %answer
}}
"""


@cache
def _binder() -> tuple[Callable[[Any], Any], Library]:
    provide("PyObject_CallOneArg", ctypes.pythonapi)
    library = Library(_SOURCE)
    return builtin_method(library.address("call")), library


def flushing(stage: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`stage`, in that mode. It must use no other thread, or results would depend on chance."""
    return _binder()[0](stage) if IS_X86 else stage
