"""On the head: a Ray Train run whose one worker counts, and saves the count every two seconds."""

import itertools
import os
import tempfile
import time
from pathlib import Path

import ray
from journal import FOLDER, note
from ray import train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer


def count():
    os.umask(0)  # The host's user has to delete the checkpoints.
    saved = 0
    if checkpoint := train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            saved = int(Path(folder, "step").read_text())
    for step in itertools.count(saved + 1):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "step").write_text(str(step))
            train.report({}, train.Checkpoint.from_directory(folder))
        note("step trained", step=step, resumed_from=saved)
        time.sleep(2)


os.umask(0)
ray.init(log_to_driver=False, runtime_env={"env_vars": {"PYTHONPATH": os.environ["PYTHONPATH"]}})
DataParallelTrainer(
    count,
    scaling_config=train.ScalingConfig(num_workers=1, resources_per_worker={"CPU": 0, "spare": 1}),
    run_config=train.RunConfig(
        name="count",
        storage_path=str(FOLDER / "checkpoints"),
        failure_config=train.FailureConfig(max_failures=-1),
    ),
).fit()
