"""Times `baumwelch chromhmm` beside ChromHMM, and checks that their answers agree.

    python benches/chromhmm.py [--full] [CASE ...]

It needs numpy, ../shared, and ChromHMM (Debian's package `chromhmm`, or --jar). With --full,
ChromHMM trains for as long as baumwelch does, which takes about an hour. Without it,
ChromHMM runs ten iterations from baumwelch's final model, and each of the rest is taken to be as
fast as the fastest of those. Such figures are marked ~.
"""

import argparse
import filecmp
import os
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

from chromhmm_data import GENOME_FILES, SAMPLE, SIZES, genome, read_set

SHORT_ITERATIONS = 10
ANNOTATIONS: list[object] = ["-l", SIZES, "-u", SAMPLE / "COORDS", "-v", SAMPLE / "ANCHORFILES"]


@dataclass
class Run:
    output: Path
    seconds: float
    megabytes: float
    # When each iteration was reported, and its log-likelihood.
    iterations: list[tuple[float, float]]

    def iteration_seconds(self) -> list[float]:
        return [later[0] - earlier[0] for earlier, later in pairwise(self.iterations)]


@dataclass
class Program:
    command: list[str]
    output: Path

    def run(self, *words: object) -> Run:
        """Runs a command line, in which `...` stands for an empty output directory."""
        shutil.rmtree(self.output, ignore_errors=True)
        line = self.command + [str(self.output if word is ... else word) for word in words]
        iterations = []
        start = time.perf_counter()
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
            for row in map(str.split, process.stdout or []):
                if len(row) == 4 and row[0].isdigit():
                    iterations.append((time.perf_counter(), float(row[1])))
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        assert status == 0, f"{shlex.join(line)} failed"
        return Run(self.output, seconds, usage.ru_maxrss * 1024 / 1e6, iterations)


@dataclass
class Race:
    ours: Program
    theirs: Program
    work: Path
    full: bool

    def agree(self, pattern: str, *words: object) -> tuple[Run, Run]:
        """Runs both programs: their likelihoods and the files of `pattern` must be the same."""
        ours, theirs = self.ours.run(*words), self.theirs.run(*words)
        for (_, found), (_, expected) in zip(ours.iterations, theirs.iterations, strict=True):
            assert abs(found - expected) < 0.002, f"log-likelihood {found}, not {expected}"
        names = sorted(file.name for file in theirs.output.glob(pattern))
        same, _, _ = filecmp.cmpfiles(ours.output, theirs.output, names, shallow=False)
        assert names and same == names, f"the files {pattern} differ"
        return ours, theirs

    def continued(self, trained: Run, states: int, mode: list[object]) -> Run:
        """ChromHMM's run of a few more iterations on the sample, checked against ours."""
        model = shutil.copy(trained.output / f"model_{states}.txt", self.work)
        start = ["-init", "load", "-m", model, "-e", 0, "-t", 0, "-holdroworder"]
        flags = [*mode, *start, "-d", -1, "-r", SHORT_ITERATIONS, "-noautoopen", *ANNOTATIONS]
        return self.agree("*.bed", "LearnModel", *flags, SAMPLE / "binary", ..., states, "hg18")[1]


def report(name: str, ours: Run, seconds: float, their_seconds: float, measured: bool) -> None:
    mark = "" if measured else "~"
    theirs, ratio = f"{mark}{their_seconds:.2f}", f"{mark}{their_seconds / seconds:.1f}"
    print(f"{name:<40}{seconds:>10.3f}{ours.megabytes:>6.0f}{theirs:>11}{ratio:>8}", flush=True)


def learn(race: Race, states: int, mode: list[object]) -> None:
    words = [
        "LearnModel",
        *mode,
        "-noautoopen",
        *ANNOTATIONS,
        SAMPLE / "binary",
        ...,
        states,
        "hg18",
    ]
    if race.full:
        # Either program may number the states backwards, so only the likelihoods are compared.
        ours, theirs = race.ours.run(*words), race.theirs.run(*words)
        assert abs(ours.iterations[-1][1] - theirs.iterations[-1][1]) < 0.002
    else:
        ours = race.ours.run(*words)
        theirs = race.continued(ours, states, mode)
    rest = (len(ours.iterations) - len(theirs.iterations)) * min(theirs.iteration_seconds())
    name = f"LearnModel {states} {'-p 2' if mode else 'incremental'}"
    name += f", {len(ours.iterations)} iterations"
    report(name, ours, ours.seconds, theirs.seconds + rest, race.full)


def learn_genome(race: Race, mode: list[object]) -> None:
    flags = [*mode, "-d", -1, "-r", SHORT_ITERATIONS, "-noautoopen", "-nobrowser"]
    words = ["LearnModel", *flags, "-noenrich", genome(race.work), ..., 15, "hg18"]
    ours = race.ours.run(*words)
    if race.full:
        theirs, scale = race.theirs.run(*words), 1.0
        assert abs(ours.iterations[-1][1] / theirs.iterations[-1][1] - 1) < 1e-9
    else:
        theirs, scale = race.continued(ours, 15, mode), GENOME_FILES / 2
    name = f"45 million bins {'-p 2' if mode else 'incremental'}, an iteration"
    seconds = statistics.median(ours.iteration_seconds())
    report(name, ours, seconds, scale * min(theirs.iteration_seconds()), race.full)


def binarize(race: Race, kind: str) -> None:
    command = f"Binarize{kind.title()}"
    ours, theirs = race.agree("*_binary.txt", command, *read_set(race.work, kind), ...)
    report(f"{command}, 20 million reads", ours, ours.seconds, theirs.seconds, True)


def segment(race: Race) -> None:
    model = SAMPLE / "learn/model_10.txt"
    ours, theirs = race.agree("*.bed", "MakeSegmentation", model, SAMPLE / "binary", ...)
    report("MakeSegmentation 10", ours, ours.seconds, theirs.seconds, True)


MODES: dict[str, list[object]] = {"incremental": [], "batch": ["-p", 2]}
CASES: dict[str, Callable[[Race], None]] = {
    **{
        f"{name}{states}": partial(learn, states=states, mode=mode)
        for name, mode in MODES.items()
        for states in (10, 15, 25)
    },
    **{f"genome-{name}": partial(learn_genome, mode=mode) for name, mode in MODES.items()},
    "bed": partial(binarize, kind="bed"),
    "bam": partial(binarize, kind="bam"),
    "segment": segment,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} (all)")
    parser.add_argument("--full", action="store_true", help="extrapolate nothing")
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
        print(f"{'':<40}{'seconds':>10}{'MB':>6}{'ChromHMM':>11}{'ratio':>8}")
        for case in arguments.cases or CASES:
            CASES[case](race)


if __name__ == "__main__":
    main()
