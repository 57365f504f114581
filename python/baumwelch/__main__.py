"""The ``baumwelch`` command."""

import signal
import sys

from . import _core


def main() -> int:
    """Run the command on this process's arguments and return its exit code."""
    # The command runs outside the interpreter, whose handler would only note the signal.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.run_command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
