"""Doing a job's parts on Ray Data, which replaces a lost worker and gives its part to another."""

import logging
import os
import secrets
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from unittest import mock

from sortal.exceptions import InputError, MissingDependencyError

if TYPE_CHECKING:
    from sortal.workflows.jobs import Job

LOCAL = "local"
#: Ray reads these as it is imported. The first keeps a local instance on the loopback address.
PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
#: Or Ray would log an error about how Ray Data hands the job to its own workers.
QUIET = {"RAY_BACKEND_LOG_LEVEL": "fatal"}


class Worker:
    """Holds the job, and so opens its input only once."""

    def __init__(self, job: "Job") -> None:
        self.job = job

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            return row | {"content": self.job(row["number"]), "refusal": ""}
        except (ValueError, OSError) as error:
            return row | {"content": b"", "refusal": str(error)}


def run_on_ray(
    job: "Job", numbers: Sequence[int], address: str
) -> Generator[tuple[int, bytes], None, None]:
    """Yield each part's number and result, in the order in which they are finished."""
    with _connected(address) as ray:
        context = ray.data.DataContext.get_current().copy()
        context.enable_progress_bars = context.print_on_execution_start = False
        resources = ray.cluster_resources()
        uses_gpus = bool(resources.get("GPU")) and job.feed.model.reader_.uses_network
        n_workers = min(len(numbers), max(1, int(resources.get("GPU" if uses_gpus else "CPU", 1))))
        with ray.data.DataContext.current(context):
            rows = [{"number": number} for number in numbers]
            done = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
                Worker,
                fn_constructor_args=(job,),
                compute=ray.data.ActorPoolStrategy(size=n_workers, max_tasks_in_flight_per_actor=1),
                num_cpus=1,
                num_gpus=int(uses_gpus),
            )
        for batch in done.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for row in batch.to_pylist():
                if row["refusal"]:
                    raise InputError(row["refusal"])
                yield row["number"], row["content"]


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """Use the Ray that the program has started, or else start or join one for the while."""
    defaults = QUIET | ({"RAY_AUTH_TOKEN": secrets.token_hex()} if address == LOCAL else {})
    with mock.patch.dict(os.environ, defaults | os.environ | (PRIVATE if address == LOCAL else {})):
        try:
            import ray.data
        except ImportError as error:
            advice = 'In a clone of sortal, run: pip install ".[ray]"'
            raise MissingDependencyError(f"Ray Data is not installed. {advice}") from error
        if ray.is_initialized():
            yield ray
            return
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        settings: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
        if address == LOCAL:
            settings |= {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
        try:
            # With the dashboard and usage reports both off, the dashboard's process would still
            # ask the metadata servers of three clouds where it is. No setting stops that.
            with mock.patch("ray._private.node.Node.start_api_server", _serve_nothing):
                ray.init(address, **settings)
        except ConnectionError as error:
            raise InputError(f"Cannot reach Ray at {address}: {error}") from error
        try:
            yield ray
        finally:
            ray.shutdown()


def _serve_nothing(node: Any, **_: Any) -> None:
    node._webui_url = ""
