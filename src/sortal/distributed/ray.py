"""Running numbered tasks on Ray Data, which replaces a lost worker and repeats its task."""

import logging
import os
import secrets
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from sortal.exceptions import InputError, MissingDependencyError

LOCAL = "local"
#: The first keeps the processes of a local instance on the loopback address.
PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
#: Or Ray would log an error about how Ray Data hands the work to its own workers.
QUIET = {"RAY_BACKEND_LOG_LEVEL": "fatal"}


class Worker:
    """Holds the work, so that what it opens stays open between tasks."""

    def __init__(self, work: Callable[[int], bytes]) -> None:
        self.work = work

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            return row | {"content": self.work(row["number"]), "refusal": ""}
        except (ValueError, OSError) as error:
            return row | {"content": b"", "refusal": str(error)}


def run_on_ray(
    work: Callable[[int], bytes], numbers: Sequence[int], address: str, wants_gpus: bool
) -> Generator[tuple[int, bytes], None, None]:
    """Yield each number with the result of `work` on it, in the order in which they finish."""
    with connect(address) as ray:
        context = ray.data.DataContext.get_current().copy()
        context.enable_progress_bars = context.print_on_execution_start = False
        resources = ray.cluster_resources()
        uses_gpus = wants_gpus and bool(resources.get("GPU"))
        n_workers = min(len(numbers), max(1, int(resources.get("GPU" if uses_gpus else "CPU", 1))))
        with ray.data.DataContext.current(context):
            rows = [{"number": number} for number in numbers]
            done = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
                Worker,
                fn_constructor_args=(work,),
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
def connect(address: str) -> Iterator[Any]:
    """Use the Ray that the program has started, or else start or join one for the while."""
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
    with ExitStack() as stack:
        stack.enter_context(_environment(QUIET))
        if address == LOCAL:
            settings |= {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
            stack.enter_context(_environment({"RAY_AUTH_TOKEN": secrets.token_hex()}, PRIVATE))
            # This process read its variable as Ray was imported, and would turn 127.0.0.1 into the
            # machine's network address.
            stack.enter_context(_replaced(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False))
        try:
            # With the dashboard and usage reports both off, the dashboard's process would still
            # ask the metadata servers of three clouds where it is. No setting stops that.
            with _replaced(ray._private.node.Node, "start_api_server", _serve_nothing):
                ray.init(address, **settings)
        except ConnectionError as error:
            raise InputError(f"Cannot reach Ray at {address}: {error}") from error
        stack.callback(ray.shutdown)
        yield ray


@contextmanager
def _environment(
    defaults: Mapping[str, str], forced: Mapping[str, str] | None = None
) -> Iterator[None]:
    earlier = dict(os.environ)
    os.environ.update({**defaults, **earlier, **(forced or {})})
    try:
        yield
    finally:
        for name in os.environ.keys() - earlier.keys():
            del os.environ[name]
        os.environ.update(earlier)


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Replace a private part of Ray. If that has gone, refuse to start Ray without it."""
    if (earlier := getattr(owner, name, None)) is None:
        raise MissingDependencyError(
            f"This release of Ray has no {name}, so sortal cannot keep it off the network. Install "
            "an earlier one, or start Ray yourself with ray.init()."
        )
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, earlier)


def _serve_nothing(node: Any, **_: Any) -> None:
    node._webui_url = ""
