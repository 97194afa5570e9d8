"""Calls async code from blocking code, and the other way round."""

import asyncio
import atexit
import contextvars
import functools
import inspect
import os
import threading
import time
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")
_WORKER, _SERVICE, _EXIT_SECONDS = "scoregraph call", "scoregraph", 2
_service_loops: dict[int, asyncio.AbstractEventLoop] = {}


class Done(Coroutine[Any, Any, None]):
    """A coroutine with nothing left to do, which is harmless to leave unawaited."""

    def __await__(self) -> Generator[Any, None, None]:
        yield from ()

    def send(self, value: Any) -> Any:
        raise StopIteration

    def throw(self, error: Any, *_: Any) -> Any:
        raise error

    def close(self) -> None:
        pass


def blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from blocking code, even in a notebook, where a loop is already running.

    Args:
        work: The coroutine, such as `scoregraph.run(...)`.

    Returns:
        The coroutine's result. An exception that it raises is passed on.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_on_new_thread(work)
    return asyncio.run(work)


def _run_on_new_thread(work: Coroutine[Any, Any, T]) -> T:
    started: Future[asyncio.Task[T]] = Future()

    async def main() -> T:
        task = asyncio.create_task(work)
        started.set_result(task)
        return await task

    result = _start_thread(lambda: asyncio.run(main()))
    try:
        return result.result()
    except KeyboardInterrupt:
        task = started.result()
        task.get_loop().call_soon_threadsafe(task.cancel)
        result.exception()
        raise


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Like `asyncio.to_thread`, but a call that hangs can't keep the process from ending."""
    return await asyncio.wrap_future(_start_thread(functools.partial(function, *args, **kwargs)))


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function, sync or async, without blocking the loop."""
    if is_async(function):
        return await function(*args, **kwargs)
    result = await in_thread(function, *args, **kwargs)
    return await result if inspect.isawaitable(result) else result


async def on_service_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` on the process's one background event loop.

    Connection pools, rate limiters and heartbeats run there, so that all of a program's loops and
    threads share them, and they keep working while a user's action blocks its own loop.
    """
    loop = service_loop()
    if asyncio.get_running_loop() is loop:
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_awaited(work), loop))


async def _awaited(work: Coroutine[Any, Any, T]) -> T:
    """Await `work`. If it fails while being cancelled, nobody is left to be given the error."""
    try:
        return await work
    except Exception:
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError from None
        raise


def service_loop() -> asyncio.AbstractEventLoop:
    process = os.getpid()  # a forked child inherits the loop, but not its thread
    if process not in _service_loops:
        import uvloop

        loop: asyncio.AbstractEventLoop = uvloop.new_event_loop()
        if _service_loops.setdefault(process, loop) is loop:
            threading.Thread(target=loop.run_forever, name=_SERVICE, daemon=True).start()
        else:
            loop.close()
    return _service_loops[process]


def _start_thread(function: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def work() -> None:
        try:
            future.set_result(context.run(function))
        except StopIteration as error:
            # An asyncio future can't hold StopIteration, so its waiter would hang.
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, name=_WORKER, daemon=True).start()
    return future


@atexit.register
def _end_threads() -> None:
    """Gives calls a moment to end, and then stops the service loop.

    A call that returns from C++ while Python shuts down aborts the process. A timer that wakes
    uvloop afterwards crashes it.
    """
    _join(_WORKER)
    if loop := _service_loops.pop(os.getpid(), None):
        loop.set_exception_handler(lambda *_: None)  # its heartbeats are left pending on purpose
        loop.call_soon_threadsafe(loop.stop)
        _join(_SERVICE)


def _join(name: str) -> None:
    deadline = time.monotonic() + _EXIT_SECONDS
    for thread in threading.enumerate():
        if thread.name == name:
            thread.join(max(0, deadline - time.monotonic()))
