"""Run independent tasks at once. The libraries that train let go of the GIL, so threads are enough."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from training.progress import stopped_by

Result = TypeVar("Result")


def side_by_side(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """The tasks' results, in order. The first runs in the caller's thread, and so on its choice of GPU.

    An error or an interrupt stops every task at its next step of progress, and is raised once all have ended.
    """
    stop, errors = Event(), list[BaseException]()

    def run(task: Callable[[], Result]) -> Result:
        try:
            with stopped_by(stop):
                return task()
        except BaseException as error:
            errors.append(error)
            stop.set()
            raise

    with ThreadPoolExecutor(len(tasks)) as pool:
        try:
            others = [pool.submit(run, task) for task in tasks[1:]]
            return [run(tasks[0]), *(other.result() for other in others)]
        except CancelledError:
            raise errors[0] from errors[0].__cause__  # what stopped it
        finally:
            stop.set()
