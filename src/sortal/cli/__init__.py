"""The `sortal` command: parse, call, print."""

import functools
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from sortal.cli.parser import build_parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A refusal is one line on standard error."""
    options = vars(build_parser().parse_args(arguments))
    try:
        # The commands bring in torch, which --help must not wait for.
        commands = import_module(f"sortal.cli.{options.pop('module')}")

        with warnings.catch_warnings():
            show_once = functools.cache(lambda text: print(f"Note: {text}", file=sys.stderr))
            warnings.showwarning = lambda message, *_, **__: show_once(str(message))
            getattr(commands, options.pop("command"))(**options)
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
    return 0
