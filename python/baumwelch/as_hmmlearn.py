"""``python -m baumwelch.as_hmmlearn``: run a whole program with hmmlearn replaced."""

import argparse
import os
import shutil
import sys
import sysconfig

from ._replacement import replace_hmmlearn

_USAGE = "%(prog)s [--better-fits] (script.py | -m module | -c code | command) [arguments ...]"


def main() -> None:
    """Become the program that the command line names."""
    parser = argparse.ArgumentParser(
        "python -m baumwelch.as_hmmlearn",
        _USAGE,
        "Run a program, and the workers that it starts, with baumwelch in place of hmmlearn.",
    )
    parser.add_argument(
        "--better-fits",
        action="store_true",
        help="search for the start and train to convergence, rather than give hmmlearn's numbers",
    )
    # Everything from the program's name on is the program's, even what looks like an option here.
    words = sys.argv[1:]
    names = (at for at, word in enumerate(words) if word in ("-m", "-c") or word[:1] != "-")
    first = next(names, len(words))
    options, program = parser.parse_args(words[:first]), words[first:]
    if not program:
        parser.error("name a script, a module after -m, or an installed command")
    if (command := _command(program[0])) is None:
        parser.error(f"there is no script or installed command named {program[0]!r}")
    replace_hmmlearn(better_fits=options.better_fits)
    arguments = [*command, *program[1:]]
    if os.name == "nt":
        import subprocess

        sys.exit(subprocess.call(arguments))
    # The program takes over this process, so its signals, exit code and ``__main__`` are its own.
    os.execv(arguments[0], arguments)


def _command(name: str) -> list[str] | None:
    """Return the words that run a program. This environment's commands come before the PATH's."""
    # The interpreter keeps its own options, such as -u and -W, which come before "-m" and our name.
    python = [sys.executable, *sys.orig_argv[1 : -len(sys.argv)]]
    if python[-1] == "-m":
        python.pop()
    elif len(python) > 1 and python[-1].startswith("-"):
        python[-1] = python[-1].removesuffix("m")
    if name in ("-m", "-c") or os.path.isfile(os.path.join(name, "__main__.py")):
        return [*python, name]
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if not name.endswith(".py") and (installed := shutil.which(name, path=folders)):
        return [installed]
    return [*python, name] if os.path.isfile(name) else None


if __name__ == "__main__":
    main()
