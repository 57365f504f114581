"""Shows a fit on data four times the size of a memory cap, equal to the fit in memory. Linux only.

    python benches/command_memory.py [--cap-mib N]

The cap is RLIMIT_DATA, which counts the memory that the kernel cannot drop and read back; the
page cache is outside it. The data are one sequence, whose parsed size is four times the cap. They
reach the command through a pipe, so it cannot parse them twice.
"""

import argparse
import resource
import subprocess
import tempfile
from pathlib import Path

from command import COLUMNS, COMMAND, timed, write_model


def fit(folder: Path, rows: int, output: str, cap: int | None, *options: str) -> bool:
    """Trains on a fresh stream of the same sample, and says whether that succeeded."""

    def limit() -> None:
        if cap is not None:
            resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    sample = [str(COMMAND), "sample", "truth.json", "--length", str(rows)]
    train = [str(COMMAND), "train", "-", "--states", "3", "--quiet", "-o", output, *options]
    with subprocess.Popen(sample, cwd=folder, stdout=subprocess.PIPE) as source:
        finished = subprocess.run(
            train, cwd=folder, stdin=source.stdout, capture_output=True, preexec_fn=limit
        )
    return finished.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cap-mib", type=int, default=256)
    cap = parser.parse_args().cap_mib << 20
    rows = 4 * cap // (8 * len(COLUMNS))
    in_memory = ["--memory", "1000000"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_model(folder / "truth.json", 0.97, [[14, 1.3], [46, 2.4], [36, 4.3]])
        assert not fit(folder, rows, "failed.json", cap, *in_memory), "the cap has no effect"
        capped, succeeded = timed(lambda: fit(folder, rows, "capped.json", cap))
        assert succeeded, "the fit failed under the cap"
        free, _ = timed(lambda: fit(folder, rows, "free.json", None, *in_memory))
        assert (folder / "capped.json").read_bytes() == (folder / "free.json").read_bytes()
    print(f"{rows:,} rows, {4 * cap >> 20} MiB parsed: the same model file, byte for byte")
    print(f"under a cap of {cap >> 20} MiB {capped:.1f} s, in memory {free:.1f} s")


if __name__ == "__main__":
    main()
