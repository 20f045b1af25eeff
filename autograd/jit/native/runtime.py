"""The native driver, which calls a table of kernels, and its pool of worker threads.

A table is an array of 64-bit integers. Its head has the number of rows, the addresses of the pool
and of the scratch memory, and whether it uses threads. Each row has a kernel's address, its units
of work, into how many chunks they are split, and the number of its arrays. Then, for each of
those, comes the position of an ndarray in the call's tuple, and a byte offset. A row with the
address 0 is a check: it ends the call if its array holds anything but 0.

A kernel with several chunks is offered to the pool. The caller takes chunks too, so it never
depends on a worker being awake, and no result depends on who ran which chunk.
"""

from __future__ import annotations

import _thread
import ctypes
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.jit.native.host import HOST, IS_X86, SCRATCH_BYTES
from autograd.jit.native.isolation import isolated
from autograd.jit.native.layout import ARRAY_DATA, TUPLE_ITEMS
from autograd.jit.native.llvm import Library, provide
from autograd.jit.native.memory import private
from autograd.jit.native.threads import allowed_now
from autograd.support.forks import after_fork

Arrays = tuple[NDArray[Any], ...]  # all the memory of one call
Stage = Callable[[Arrays], bool]  # a part of a program; it returns whether it has failed

MAX_ARRAYS = 128  # of one kernel
_ONE_ARGUMENT = 8  # METH_O
_IDLE_ROUNDS = 30_000  # about a millisecond of waiting for work, before a worker goes to sleep
_PAUSE = "@llvm.x86.sse2.pause()" if IS_X86 else "@llvm.donothing()"


# The pool is an array of 64-bit words, spread over cache lines:
#   0         the chunks that are not taken yet, as first << 32 | end
#   8         how many chunks are done
#   16 to 19  the kernel, its arrays, its units and its chunks
#   24        whether a caller holds the pool
#   32        how many threads may work
#   33        how many threaded tables are running; workers keep spinning meanwhile, since
#             nothing would wake them before the next call
_SOURCE = f"""
declare void {_PAUSE}
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare ptr @PyBool_FromLong(i64)

define i1 @take(ptr %pool, ptr %scratch, i1 %from_end) nounwind {{
entry:
  %offer = load atomic i64, ptr %pool monotonic, align 8
  %first = lshr i64 %offer, 32
  %end = and i64 %offer, 4294967295
  %some = icmp ult i64 %first, %end
  br i1 %some, label %claim, label %none
none:
  ret i1 0
claim:
  %change = select i1 %from_end, i64 -1, i64 4294967296
  %rest = add i64 %offer, %change
  %swap = cmpxchg ptr %pool, i64 %offer, i64 %rest acquire monotonic
  %won = extractvalue {{i64, i1}} %swap, 1
  br i1 %won, label %work, label %leave
work:
  %last = sub i64 %end, 1
  %chunk = select i1 %from_end, i64 %last, i64 %first
  %job.at = getelementptr i64, ptr %pool, i64 16
  %job = load {{ptr, ptr, i64, i64}}, ptr %job.at
  %kernel = extractvalue {{ptr, ptr, i64, i64}} %job, 0
  %arrays = extractvalue {{ptr, ptr, i64, i64}} %job, 1
  %units = extractvalue {{ptr, ptr, i64, i64}} %job, 2
  %chunks = extractvalue {{ptr, ptr, i64, i64}} %job, 3
  %low = mul i64 %chunk, %units
  %high = add i64 %low, %units
  %start = udiv i64 %low, %chunks
  %stop = udiv i64 %high, %chunks
  call void %kernel(ptr %arrays, i64 %start, i64 %stop, ptr %scratch)
  %done.at = getelementptr i64, ptr %pool, i64 8
  atomicrmw add ptr %done.at, i64 1 release
  br label %leave
leave:
  ret i1 1
}}

define void @serve(ptr %pool, ptr %scratch, i64 %number) nounwind {{
entry:
  %odd = trunc i64 %number to i1
  br label %look
look:
  %idle = phi i64 [0, %entry], [%next, %look]
  %worked = call i1 @take(ptr %pool, ptr %scratch, i1 %odd)
  call void {_PAUSE}
  %longer = add i64 %idle, 1
  %running.at = getelementptr i64, ptr %pool, i64 33
  %running = load atomic i64, ptr %running.at monotonic, align 8
  %wanted = icmp ne i64 %running, 0
  %awake = or i1 %worked, %wanted
  %next = select i1 %awake, i64 0, i64 %longer
  %timeout = icmp ugt i64 %next, {_IDLE_ROUNDS}
  %allowed.at = getelementptr i64, ptr %pool, i64 32
  %allowed = load atomic i64, ptr %allowed.at monotonic, align 8
  %spare = icmp uge i64 %number, %allowed
  %rest = or i1 %timeout, %spare
  br i1 %rest, label %sleep, label %look
sleep:
  ret void
}}

define void @share(ptr %pool, ptr %scratch, ptr %kernel, ptr %arrays, i64 %units, i64 %chunks)
    nounwind {{
entry:
  %several = icmp ugt i64 %chunks, 1
  br i1 %several, label %ask, label %alone
ask:
  %held.at = getelementptr i64, ptr %pool, i64 24
  %held = atomicrmw xchg ptr %held.at, i64 1 acquire
  %free = icmp eq i64 %held, 0
  br i1 %free, label %offer, label %alone
alone:
  call void %kernel(ptr %arrays, i64 0, i64 %units, ptr %scratch)
  ret void
offer:
  %job.0 = insertvalue {{ptr, ptr, i64, i64}} poison, ptr %kernel, 0
  %job.1 = insertvalue {{ptr, ptr, i64, i64}} %job.0, ptr %arrays, 1
  %job.2 = insertvalue {{ptr, ptr, i64, i64}} %job.1, i64 %units, 2
  %job = insertvalue {{ptr, ptr, i64, i64}} %job.2, i64 %chunks, 3
  %job.at = getelementptr i64, ptr %pool, i64 16
  store {{ptr, ptr, i64, i64}} %job, ptr %job.at
  %done.at = getelementptr i64, ptr %pool, i64 8
  store atomic i64 0, ptr %done.at monotonic, align 8
  store atomic i64 %chunks, ptr %pool release, align 8
  br label %help
help:
  call i1 @take(ptr %pool, ptr %scratch, i1 0)
  call void {_PAUSE}
  %done = load atomic i64, ptr %done.at acquire, align 8
  %all = icmp eq i64 %done, %chunks
  br i1 %all, label %finish, label %help
finish:
  store atomic i64 0, ptr %held.at release, align 8
  ret void
}}

define i32 @run(ptr %table, ptr %tuple) nounwind {{
entry:
  %arrays = alloca [{MAX_ARRAYS} x ptr]
  %items = getelementptr i8, ptr %tuple, i64 {TUPLE_ITEMS}
  %head = load {{i64, ptr, ptr}}, ptr %table
  %rows = extractvalue {{i64, ptr, ptr}} %head, 0
  %pool = extractvalue {{i64, ptr, ptr}} %head, 1
  %scratch = extractvalue {{i64, ptr, ptr}} %head, 2
  %top = getelementptr i64, ptr %table, i64 4
  br label %row
row:
  %at = phi ptr [%top, %entry], [%after, %next]
  %left = phi i64 [%rows, %entry], [%fewer, %next]
  %call = load {{ptr, i64, i64, i64}}, ptr %at
  %kernel = extractvalue {{ptr, i64, i64, i64}} %call, 0
  %units = extractvalue {{ptr, i64, i64, i64}} %call, 1
  %chunks = extractvalue {{ptr, i64, i64, i64}} %call, 2
  %count = extractvalue {{ptr, i64, i64, i64}} %call, 3
  %places = getelementptr i64, ptr %at, i64 4
  %after = getelementptr {{i64, i64}}, ptr %places, i64 %count
  br label %find
find:
  %i = phi i64 [0, %row], [%j, %find]
  %place.at = getelementptr {{i64, i64}}, ptr %places, i64 %i
  %place = load {{i64, i64}}, ptr %place.at
  %base = extractvalue {{i64, i64}} %place, 0
  %offset = extractvalue {{i64, i64}} %place, 1
  %ndarray.at = getelementptr ptr, ptr %items, i64 %base
  %ndarray = load ptr, ptr %ndarray.at
  %data.at = getelementptr i8, ptr %ndarray, i64 {ARRAY_DATA}
  %data = load ptr, ptr %data.at
  %array = getelementptr i8, ptr %data, i64 %offset
  %array.at = getelementptr ptr, ptr %arrays, i64 %i
  store ptr %array, ptr %array.at
  %j = add i64 %i, 1
  %more = icmp ult i64 %j, %count
  br i1 %more, label %find, label %found
found:
  %is_check = icmp eq ptr %kernel, null
  br i1 %is_check, label %check, label %work
check:
  %flag = load i32, ptr %array
  %fine = icmp eq i32 %flag, 0
  br i1 %fine, label %next, label %fail
fail:
  ret i32 1
work:
  call void @share(ptr %pool, ptr %scratch, ptr %kernel, ptr %arrays, i64 %units, i64 %chunks)
  br label %next
next:
  %fewer = sub i64 %left, 1
  %over = icmp eq i64 %fewer, 0
  br i1 %over, label %finish, label %row
finish:
  ret i32 0
}}

define ptr @method(ptr %ndarray, ptr %tuple) nounwind {{
  %table.at = getelementptr i8, ptr %ndarray, i64 {ARRAY_DATA}
  %table = load ptr, ptr %table.at
  %thread = call ptr @PyEval_SaveThread()
  %head = load {{i64, ptr, ptr, i64}}, ptr %table
  %pool = extractvalue {{i64, ptr, ptr, i64}} %head, 1
  %threaded = extractvalue {{i64, ptr, ptr, i64}} %head, 3
  %running.at = getelementptr i64, ptr %pool, i64 33
  atomicrmw add ptr %running.at, i64 %threaded monotonic
  %failed = call i32 @run(ptr %table, ptr %tuple)
  atomicrmw sub ptr %running.at, i64 %threaded monotonic
  call void @PyEval_RestoreThread(ptr %thread)
  %long = zext i32 %failed to i64
  %answer = call ptr @PyBool_FromLong(i64 %long)
  ret ptr %answer
}}
"""

# Calls a stage with MXCSR's bits for flush-to-zero and denormals-are-zero set. This is native code
# so that not even Ctrl-C can leave the thread in that mode.
_FLUSHING_SOURCE = """
declare void @llvm.x86.sse.stmxcsr(ptr)
declare void @llvm.x86.sse.ldmxcsr(ptr)
declare ptr @PyObject_CallOneArg(ptr, ptr)

define ptr @flushing(ptr %stage, ptr %arrays) nounwind {
  %before = alloca i32
  %during = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %before)
  %mode = load i32, ptr %before
  %flushing = or i32 %mode, u0x8040
  store i32 %flushing, ptr %during
  call void @llvm.x86.sse.ldmxcsr(ptr %during)
  %answer = call ptr @PyObject_CallOneArg(ptr %stage, ptr %arrays)
  call void @llvm.x86.sse.ldmxcsr(ptr %before)
  ret ptr %answer
}
"""
_CALLED = "PyEval_SaveThread", "PyEval_RestoreThread", "PyBool_FromLong", "PyObject_CallOneArg"


class _MethodDef(ctypes.Structure):
    """Python's `PyMethodDef`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def _builtin_method(address: int) -> Callable[[object], Stage]:
    """A function that makes the code at `address` a method of an object, with one argument."""
    method, pointer = _MethodDef(b"run", address, _ONE_ARGUMENT, None), ctypes.c_void_p
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, pointer, ctypes.py_object, pointer)
    bind = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    return lambda owner: bind(ctypes.addressof(method), owner, None)


class Runtime:
    """The driver and the thread pool. A process has one, which `runtime()` gives."""

    def __init__(self) -> None:
        for function in _CALLED:
            provide(function, ctypes.pythonapi)
        self._library = Library(_SOURCE + _FLUSHING_SOURCE * IS_X86)
        # A worker may still be in this code while the interpreter shuts down.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        address, pointer = self._library.address, ctypes.c_void_p
        self._serve = ctypes.CFUNCTYPE(None, pointer, pointer, ctypes.c_int64)(address("serve"))
        # A table runs as a built-in method of its array, since ctypes is slow to make a call.
        self._bind_table = _builtin_method(address("method"))
        self._bind_flushing = _builtin_method(address("flushing")) if IS_X86 else None
        self._pool = private((40,), np.dtype(np.int64))
        self._reset_pool()
        after_fork(self._reset_pool)

    def _reset_pool(self) -> None:
        """No workers and no work: a forked child has none of its parent's other threads."""
        self._pool[...] = self._threads = 0
        # One for each worker. Unlike an Event, it is written in C, and so safe from Ctrl-C.
        self._wakeups: list[SimpleQueue[None]] = []

    def stage(self, rows: list[list[int]], scratch: NDArray[Any]) -> Stage:
        """A function that runs a table with these rows. The caller must keep `scratch` alive."""
        threaded = any(chunks > 1 for _, _, chunks, *_ in rows)
        head = [len(rows), self._pool.ctypes.data, scratch.ctypes.data, threaded]
        run = self._bind_table(np.array(head + [word for row in rows for word in row], np.int64))
        if not threaded:
            return run

        def run_with_workers(arrays: Arrays) -> bool:
            if (threads := allowed_now(HOST.threads)) != self._threads:
                self._resize(threads)
            for wakeup in self._wakeups[: threads - 1]:
                if wakeup.empty():
                    wakeup.put(None)
            return run(arrays)

        return run_with_workers

    def flushing(self, stage: Stage) -> Stage:
        """`stage`, taking subnormal numbers as zero on x86, where they can cost a hundred cycles.

        The mode is the calling thread's, so the stage must not use workers.
        """
        return self._bind_flushing(stage) if self._bind_flushing else stage

    def _resize(self, threads: int) -> None:
        def start_workers() -> None:
            while len(self._wakeups) < threads - 1:
                wakeup: SimpleQueue[None] = SimpleQueue()
                _thread.start_new_thread(self._work, (wakeup, len(self._wakeups) + 1))
                self._wakeups.append(wakeup)

        if len(self._wakeups) < threads - 1:
            isolated(start_workers)
        self._threads = self._pool[32] = threads

    def _work(self, wakeup: SimpleQueue[None], number: int) -> None:
        scratch = private((SCRATCH_BYTES,), np.dtype(np.uint8))
        while True:
            wakeup.get()
            self._serve(self._pool.ctypes.data, scratch.ctypes.data, number)


_only_runtime = cache(Runtime)


@cache
def runtime() -> Runtime:
    """The process's runtime. Threads that race through the outer cache all get the same one."""
    return isolated(_only_runtime)
