"""Where training runs. It is written as steps over the partitions of a log, whose results are merged."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from ranker.cpus import cpu_count
from training.dataset.examples import Examples
from training.dataset.split import bounded
from training.models.job import Job, Trained, Trainer

Result = TypeVar("Result")
Step = Callable[[int, Examples], Result]  # takes a partition's number and its `bounded` labelled clicks


class Executor(Protocol):
    cpus: int  # that a trainer may use
    step_cpus: int  # that one step may use

    def map(self, title: str, step: Step[Result]) -> Iterator[Result]:
        """The step's result for each partition, in order. A user's clicks are in one partition."""

    def train(self, title: str, trainer: Trainer, job: Job) -> Trained: ...


class LocalExecutor:
    """The whole log is one partition, here. Steps and trainers show their own progress."""

    def __init__(self, examples: Examples) -> None:
        self._examples = bounded(examples)
        self.cpus = self.step_cpus = cpu_count()

    def map(self, title: str, step: Step[Result]) -> Iterator[Result]:
        yield step(0, self._examples)

    def train(self, title: str, trainer: Trainer, job: Job) -> Trained:
        return trainer(job)
