"""Times `baumwelch chromhmm` beside ChromHMM, and checks that their answers agree.

    python benches/chromhmm.py [--full] [CASE ...]

It needs numpy, ../shared, and ChromHMM (Debian's package `chromhmm`, or --jar). Both programs run
the same command line, and so the same number of iterations. Most trainings are cut short, so that
ChromHMM takes about five minutes in all. With --full they run to their end, which takes hours.
"""

import argparse
import filecmp
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from chromhmm_data import SAMPLE, SIZES, dense, genome, linked, read_set, stacked

ANNOTATIONS: list[object] = ["-l", SIZES, "-u", SAMPLE / "COORDS", "-v", SAMPLE / "ANCHORFILES"]


@dataclass
class Run:
    output: Path
    seconds: float
    megabytes: float
    log_likelihoods: list[float]


@dataclass
class Program:
    command: list[str]
    output: Path

    def run(self, *words: object) -> Run:
        """Runs a command line, in which `...` stands for an empty output directory."""
        shutil.rmtree(self.output, ignore_errors=True)
        line = self.command + [str(self.output if word is ... else word) for word in words]
        scores = []
        start = time.perf_counter()
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
            for row in map(str.split, process.stdout or []):
                if len(row) == 4 and row[0].isdigit():
                    scores.append(float(row[1]))
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        assert status == 0, f"{shlex.join(line)} failed"
        return Run(self.output, seconds, usage.ru_maxrss * 1024 / 1e6, scores)


@dataclass
class Race:
    ours: Program
    theirs: Program
    work: Path
    full: bool

    def agree(self, pattern: str, *words: object) -> tuple[Run, Run]:
        """Runs both programs: their likelihoods and the files of `pattern` must be the same."""
        ours, theirs = self.ours.run(*words), self.theirs.run(*words)
        for found, expected in zip(ours.log_likelihoods, theirs.log_likelihoods, strict=True):
            assert abs(found - expected) < 0.002, f"log-likelihood {found}, not {expected}"
        names = sorted(file.name for file in theirs.output.glob(pattern))
        same, _, _ = filecmp.cmpfiles(ours.output, theirs.output, names, shallow=False)
        assert names and same == names, f"the files {pattern} differ"
        return ours, theirs


def report(name: str, ours: Run, theirs: Run | None = None) -> None:
    line = f"{name:<48}{len(ours.log_likelihoods) or '':>10}{ours.seconds:>9.3f}"
    line += f"{ours.megabytes:>6.0f}"
    if theirs:
        line += f"{theirs.seconds:>10.2f}{theirs.megabytes:>6.0f}"
        line += f"{theirs.seconds / ours.seconds:>7.1f}"
    print(line, flush=True)


INPUTS: dict[str, Callable[[Path], Path]] = {
    "sample": lambda _: SAMPLE / "binary",
    "genome": genome,
    "dense12": partial(dense, marks=12, files=4, bins=100_000),
    "dense30": partial(dense, marks=30, files=4, bins=100_000),
    "stacked324": partial(stacked, marks=324, files=4, bins=5000),
    "stacked1026": partial(stacked, marks=1026, files=4, bins=5000),
}
MODES: dict[str, list[object]] = {
    "default": [],
    "batch": ["-p", 2],
    "lowmem": ["-lowmem", "-p", 2, "-n", 2, "-pseudo", "-d", -1],
}


def learn(race: Race, data: str, states: int, mode: str, iterations: int) -> None:
    # Otherwise either program may number the states backwards.
    flags = [*MODES[mode], "-holdroworder", "-noautoopen", "-r", 200 if race.full else iterations]
    flags += ANNOTATIONS if data == "sample" else ["-noenrich"]
    # With so many marks, some bins fall under the floor that ChromHMM otherwise has.
    flags += ["-many"] if data == "stacked1026" else []
    assembly = "hg18" if data == "sample" else "none"
    words = ["LearnModel", *flags, INPUTS[data](race.work), ..., states, assembly]
    report(f"LearnModel {data}, {states} states, {mode}", *race.agree("*_segments.bed", *words))


def memory(race: Race) -> None:
    """baumwelch alone, on more and more files of 5,000 bins and 1,026 marks."""
    recipe = "-lowmem -p 2 -n 30 -pseudo"
    runs = [("-p 2", 300), ("-lowmem", 30), ("-lowmem", 300), (recipe, 300), (recipe, 3000)]
    for flags, files in runs:
        directory = linked(INPUTS["stacked1026"](race.work), files)
        words = [*flags.split(), "-r", 2, "-d", -1, "-nobed", directory, ..., 100, "none"]
        report(f"{files} files, {flags}", race.ours.run("LearnModel", *words))


def binarize(race: Race, kind: str) -> None:
    command = f"Binarize{kind.title()}"
    runs = race.agree("*_binary.txt", command, *read_set(race.work, kind), ...)
    report(f"{command}, 20 million reads", *runs)


def segment(race: Race) -> None:
    model = SAMPLE / "learn/model_10.txt"
    runs = race.agree("*.bed", "MakeSegmentation", model, SAMPLE / "binary", ...)
    report("MakeSegmentation sample, 10 states", *runs)


# The input, the states, the mode and the most iterations.
TRAININGS = [
    ("sample", 10, "default", 200),
    ("sample", 25, "batch", 20),
    *(("dense12", 20, mode, 30) for mode in ("default", "batch")),
    ("dense30", 20, "batch", 10),
    ("stacked324", 100, "batch", 8),
    *(("stacked1026", 50, mode, 5) for mode in ("batch", "lowmem")),
    ("genome", 15, "batch", 10),
]
CASES: dict[str, Callable[[Race], None]] = {
    **{
        f"{data}-{mode}": partial(learn, data=data, states=states, mode=mode, iterations=most)
        for data, states, mode, most in TRAININGS
    },
    "segment": segment,
    "bed": partial(binarize, kind="bed"),
    "bam": partial(binarize, kind="bam"),
    "memory": memory,
}
# ChromHMM takes minutes over its 45 million bins.
ON_REQUEST = {"genome-batch"}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} (all but genome-batch)"
    )
    parser.add_argument("--full", action="store_true", help="cut no training short")
    parser.add_argument("--command", default="baumwelch chromhmm")
    parser.add_argument("--jar", default="/usr/share/java/chromhmm.jar")
    parser.add_argument("--work", type=Path, help="keeps the generated inputs between runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(unknown)}")

    java = ["java", "-Xmx12g", "-Djava.awt.headless=true", "-jar", arguments.jar]
    with tempfile.TemporaryDirectory() as scratch:
        ours = Program(shlex.split(arguments.command), Path(scratch, "ours"))
        theirs = Program(java, Path(scratch, "theirs"))
        race = Race(ours, theirs, arguments.work or Path(scratch), arguments.full)
        race.work.mkdir(exist_ok=True)
        print(f"{'iterations':>58}{'seconds':>9}{'MB':>6}{'ChromHMM':>10}{'MB':>6}{'ratio':>7}")
        for case in arguments.cases or [case for case in CASES if case not in ON_REQUEST]:
            CASES[case](race)


if __name__ == "__main__":
    main()
