"""The early stages of training, run alone."""

import tempfile
from dataclasses import replace
from pathlib import Path

from ranker.schema import NO_SCHEMA
from training.dataset.split import Census, bounded, claims, hold_out, split
from training.pipeline.checkpoints import Checkpoints
from training.pipeline.executor import LocalExecutor
from training.pipeline.prepare import Fitting, count, write_features


def split_of(examples, settings):
    examples = bounded(examples)
    held_out = hold_out([claims(examples, settings)], Census.of(examples), settings)
    return split(examples, held_out, settings)


def job_on(executor, divide, hotels, settings, checkpoints, schema=NO_SCHEMA):
    fitting = Fitting(executor, divide, hotels, schema, settings, checkpoints)
    return write_features(fitting, count(fitting))


def job_of(parts, hotels, settings, folder):
    """Its trainers write into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    checkpoints = Checkpoints(Path(tempfile.mkdtemp(dir=folder)))
    job = job_on(LocalExecutor(parts.training), lambda _: parts, hotels, settings, checkpoints)
    return replace(job, bundle=folder)
