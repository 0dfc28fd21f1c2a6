"""What a worker of Ray Train runs. Each model gets new workers, so they import only what it needs."""

import pickle
from dataclasses import replace
from typing import Any

import ray.train

from training.models.job import Job, Trained, Trainer


def train_share(config: dict[str, Any]) -> Trained:
    work: tuple[Trainer, Job] = pickle.loads(config["work"])
    trainer, job = work
    job = replace(job, rank=ray.train.get_context().get_world_rank())
    if not config["join"]:
        return trainer(job)
    from training.cluster.peers import joined

    with joined(job.rank, job.peers):
        return trainer(job)
