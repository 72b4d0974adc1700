"""The `sortal` command: parse, call, print."""

import functools
import io
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

from sortal.cli.parser import build_parser

SHARED = {"cluster", "demo", "classify", "generate", "forecast", "plan"}  # fits, under torchrun


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A refusal is one line on standard error."""
    options = vars(build_parser().parse_args(arguments))
    try:
        _run(options.pop("module"), options.pop("command"), options)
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
    sys.exit(main())


def _run(module: str, command: str, options: dict[str, object]) -> None:
    # These bring in torch, which --help must not wait for.
    run = getattr(import_module(f"sortal.cli.{module}"), command)
    workers = import_module("sortal.workers")
    is_first = workers.is_first()
    workers.share_training(None if command in SHARED else False)
    if not is_first and command not in SHARED:
        return
    with warnings.catch_warnings(), redirect_stdout(sys.stdout if is_first else io.StringIO()):
        show_once = functools.cache(
            lambda text: is_first and print(f"Note: {text}", file=sys.stderr)
        )
        warnings.showwarning = lambda message, *_, **__: show_once(str(message))
        run(**options)
