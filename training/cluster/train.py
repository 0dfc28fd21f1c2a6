"""`aha train --ray`: the same training, over a log that no process holds whole."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ranker.bundle.manifest import Manifest, checksum
from ranker.errors import AhaError
from ranker.site import NO_SITE, Site
from training.cluster.executor import RayExecutor
from training.cluster.partitions import partition
from training.cluster.tasks import check_nodes, connected, spread, worker_nodes
from training.dataset.split import Census
from training.logs.log import Hotels
from training.pipeline.checkpoints import Checkpoints, digest
from training.pipeline.train import Source, build_on, hotels_digest, release, run_key
from training.pipeline.workspace import CHECKPOINTS, draft_in
from training.progress import print_counts
from training.settings import SMALLEST, Recipe


def train_on_ray(
    address: str, files: Sequence[Path], hotels: Hotels, recipe: Recipe, models: Path, site: Site = NO_SITE
) -> tuple[Path, Manifest]:
    """`files` are as `log_files` lists them."""
    with connected(address):
        nodes = worker_nodes()
        workers, cpus = len(nodes), int(min(node["Resources"]["CPU"] for node in nodes))
        device = recipe.settings(SMALLEST).network.device
        gpus = device != "cpu" and all(node["Resources"].get("GPU") for node in nodes)
        if device == "cuda" and not gpus:
            raise AhaError("network.device is cuda, but a Ray worker has no GPU. Set it to auto or cpu.")
        check_nodes(nodes, files)
        fingerprint = digest(
            *spread("Fingerprints", checksum, files), hotels_digest(hotels), site.model_dump_json()
        )
        with draft_in(models.resolve(), run_key(fingerprint, recipe, "ray", workers, cpus, gpus)) as draft:
            check_nodes(nodes, [draft])
            checkpoints = Checkpoints(draft.parent / CHECKPOINTS / "log")
            read = checkpoints.run(
                "partitions", lambda folder: partition(files, workers, folder, spread, site)
            )
            dropped = Counter(read["dropped"])
            print_counts(read["events"], read["clickouts"], dropped)
            folders = [checkpoints.folder / "partitions" / name for name in read["partitions"]]
            names, census = dict(read["names"]), Census(**read["census"])
            source = Source(
                fingerprint, read["events"], dropped, read["simulated"], names, read["bookings"], census
            )
            run = build_on(RayExecutor(folders, workers, cpus, gpus), source, hotels, recipe, draft)
            return release(source, run, draft, models)
