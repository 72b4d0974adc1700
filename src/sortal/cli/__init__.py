"""The `sortal` command: parse, call the public API, print.

No module here imports anything slow as it loads, so that `--help` is instant.
"""

import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from contextvars import copy_context
from functools import cache, partial
from importlib import import_module

from cyclopts import CycloptsError

import sortal
from sortal._utils.messages import is_command
from sortal.cli.parser import build_parser
from sortal.cli.printing import SafeStream

GC_THRESHOLD = 50_000  # new objects; reading a CSV file makes millions
SHARED = {"cluster", "demo", "classify", "generate", "forecast", "plan"}  # fits, under torchrun


def main(
    arguments: Sequence[str] | None = None, on_loaded: Callable[[], None] = lambda: None
) -> int:
    """Run a command and return its exit status. A refusal is one line on standard error.

    Help, the version and a malformed command line end in `SystemExit`, the last with status 2.
    """
    with redirect_stdout(SafeStream(sys.stdout)), redirect_stderr(SafeStream(sys.stderr)):
        try:
            command, bound, _ = build_parser().parse_args(arguments)
            call = partial(command, *bound.args, **bound.kwargs)
            if not command.__module__.startswith("sortal."):  # --help or --version
                call()
                sys.exit(0)
            import_module("sortal.loading")  # and with it torch and scikit-learn
            on_loaded()
            copy_context().run(_run, call, command.__name__ in SHARED)
        except CycloptsError as error:
            sys.exit(_refuse(f"{error} See --help.", 2))
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            return _refuse(f"{place}{error.strerror or error}")
        except (ValueError, FloatingPointError) as error:
            return _refuse(str(error))
        except KeyboardInterrupt:
            return _refuse("stopped", 130)
        except MemoryError:
            return _refuse("out of memory. A large table streams if saved as Parquet.")
    return 0


def console() -> None:
    """Be the program itself. A request to end it, as from a scheduler, then acts as Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # NumPy's idle threads would spin on the cores that torch's need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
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


def _refuse(message: str, status: int = 1) -> int:
    print(f"sortal: {' '.join(message.split())}", file=sys.stderr)
    return status


def _run(call: Callable[[], None], shares_fit: bool) -> None:
    """Print the workflows' log as it comes, and each warning once, as a note."""
    from sortal.distributed.torchrun import is_first

    is_command.set(True)
    sortal.share_training(None if shares_fit else False)
    if not (is_first() or shares_fit):
        return
    notes, said = (sys.stderr, sys.stdout) if is_first() else (io.StringIO(), io.StringIO())
    log, handler = logging.getLogger("sortal"), logging.StreamHandler(said)
    with warnings.catch_warnings(), redirect_stdout(said), ExitStack() as restore:
        warnings.simplefilter("always", sortal.OutputWarning)
        show_once = cache(lambda text: print(f"Note: {text}", file=notes))
        warnings.showwarning = lambda message, *_, **__: show_once(str(message))
        restore.callback(log.setLevel, log.level)
        restore.callback(log.removeHandler, handler)
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        call()
