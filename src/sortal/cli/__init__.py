"""The `sortal` command: parse, call, print."""

import functools
import gc
import io
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from contextvars import copy_context
from importlib import import_module

from sortal._utils.messages import is_command
from sortal.cli.parser import build_parser

GC_THRESHOLD = 50_000  # new objects; reading a CSV file makes millions
SHARED = {"cluster", "demo", "classify", "generate", "forecast", "plan"}  # fits, under torchrun


def main(
    arguments: Sequence[str] | None = None, on_loaded: Callable[[], None] = lambda: None
) -> int:
    """Run a command and return its exit status. A refusal is one line on standard error."""
    options = vars(build_parser().parse_args(arguments))
    try:
        # The commands bring in torch, which --help must not wait for.
        commands = import_module(f"sortal.cli.{options.pop('module')}")
        on_loaded()
        copy_context().run(_run, getattr(commands, options.pop("command")), options)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"sortal: {place}{error.strerror or error}", file=sys.stderr)
        return 1
    except (ValueError, FloatingPointError) as error:
        print(f"sortal: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("sortal: stopped", file=sys.stderr)
        return 130
    except MemoryError:
        print("sortal: out of memory. A large table streams if saved as Parquet.", file=sys.stderr)
        return 1
    return 0


def console() -> None:
    """Be the program itself. A request to end it, as from a scheduler, then acts as Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Looking for cycles among the objects of torch and scikit-learn, as they load and again at the
    # end, would take 40% of a short run.
    gc.disable()
    status = main(on_loaded=_collect_only_new_objects)
    gc.freeze()
    sys.exit(status)


def _collect_only_new_objects() -> None:
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    gc.enable()


def _run(run: Callable[..., None], options: dict[str, object]) -> None:
    workers = import_module("sortal.distributed.torchrun")
    is_command.set(True)
    is_first = workers.is_first()
    workers.share_training(None if run.__name__ in SHARED else False)
    if not is_first and run.__name__ not in SHARED:
        return
    notes, said = (sys.stderr, sys.stdout) if is_first else (io.StringIO(), io.StringIO())
    with warnings.catch_warnings(), redirect_stdout(said):
        warnings.simplefilter("always", import_module("sortal.io.outputs").OutputWarning)
        show_once = functools.cache(lambda text: print(f"Note: {text}", file=notes))
        warnings.showwarning = lambda message, *_, **__: show_once(str(message))
        run(**options)
