"""The early stages of training, run alone."""

import tempfile
from dataclasses import replace
from pathlib import Path

from training.machines import OneMachine
from training.prepare import count, write_features
from training.split import Census, claims, hold_out, split
from training.stages import Stages


def split_of(examples, settings):
    held_out = hold_out([claims(examples, settings)], Census.of(examples), settings)
    return split(examples, held_out, settings)


def job_on(machines, divide, hotels, settings, stages):
    plan = count(machines, divide, hotels, settings, stages)
    return write_features(machines, divide, settings, stages, plan)


def job_of(parts, hotels, settings, folder):
    """Its trainers write into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    stages = Stages(Path(tempfile.mkdtemp(dir=folder)))
    job = job_on(OneMachine(parts.training), lambda _: parts, hotels, settings, stages)
    return replace(job, bundle=folder)
