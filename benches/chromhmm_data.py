"""Inputs for chromhmm.py: made once from a fixed seed, or tiled from ChromHMM's sample."""

import gzip
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SAMPLE = Path(__file__).resolve().parents[2] / "shared/chromhmm/reference/sample"
SIZES = SAMPLE / "hg18.txt"
MARKS = ["H3K4me3", "H3K27ac", "H3K27me3", "CTCF"]
READS_PER_MARK = 5_000_000
READ_LENGTH = 36
GENOME_FILES = 67  # of 672,261 bins each: 45 million in all

Reads = tuple[str, NDArray[np.int64], NDArray[np.bool_]]
Floats = NDArray[np.float64]


def chromosomes() -> dict[str, int]:
    rows = (line.split() for line in SIZES.read_text().splitlines())
    return {name: int(length) for name, length in rows if "_" not in name and name != "chrM"}


def reads() -> Iterator[Reads]:
    """Each chromosome's sorted starts and strands. A fifth of the reads lie in peaks."""
    rng = np.random.default_rng(0)
    sizes = chromosomes()
    for name, length in sizes.items():
        count = READS_PER_MARK * length // sum(sizes.values()) + 1
        starts = rng.integers(0, length - READ_LENGTH, count)
        peaks = rng.integers(0, length - 1000, count // 200)
        starts[::5] = rng.choice(peaks, len(starts[::5])) + rng.integers(0, 900, len(starts[::5]))
        yield name, np.sort(starts), rng.random(count) < 0.5


def write_bed(path: Path) -> None:
    with path.open("w") as bed:
        for name, starts, reverse in reads():
            bed.writelines(
                f"{name}\t{start}\t{start + READ_LENGTH}\tN\t1000\t{'+-'[minus]}\n"
                for start, minus in zip(starts.tolist(), reverse.tolist(), strict=True)
            )


def bgzf(data: bytes) -> Iterator[bytes]:
    """The blocks that hold `data`; for no data, the end-of-file block."""
    for start in range(0, max(len(data), 1), 0xFF00):
        block = data[start : start + 0xFF00]
        deflater = zlib.compressobj(2, wbits=-15)
        body = deflater.compress(block) + deflater.flush()
        header = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(body) + 25)
        yield header + body + struct.pack("<II", zlib.crc32(block), len(block))


def write_bam(path: Path) -> None:
    rng = np.random.default_rng(1)
    sizes = chromosomes()
    text = "".join(f"@SQ\tSN:{name}\tLN:{length}\n" for name, length in sizes.items()).encode()
    header = b"BAM\1" + struct.pack("<I", len(text)) + text + struct.pack("<I", len(sizes))
    for name, length in sizes.items():
        header += struct.pack(f"<I{len(name) + 1}sI", len(name) + 1, name.encode(), length)
    record = np.dtype(
        [
            ("size", "<u4"),
            ("reference", "<i4"),
            ("start", "<i4"),
            ("name_length", "u1"),
            ("quality", "u1"),
            ("bin", "<u2"),
            ("operations", "<u2"),
            ("flags", "<u2"),
            ("length", "<u4"),
            ("mate", "<i4", 2),
            ("fragment", "<i4"),
            ("name", "S20"),
            ("cigar", "<u4"),
            ("bases", "u1", READ_LENGTH // 2),
            ("scores", "u1", READ_LENGTH),
        ]
    )
    pairs = np.array([16 * a + b for a in (1, 2, 4, 8) for b in (1, 2, 4, 8)], np.uint8)
    scores = np.array([37] * 13 + [25, 25, 11], np.uint8)
    with path.open("wb") as bam:
        bam.writelines(bgzf(header))
        for reference, (_, starts, reverse) in enumerate(reads()):
            rows = np.zeros(len(starts), record)
            rows["size"], rows["reference"], rows["start"] = record.itemsize - 4, reference, starts
            rows["name_length"], rows["quality"], rows["operations"] = 20, 60, 1
            rows["flags"], rows["length"], rows["mate"] = 16 * reverse, READ_LENGTH, -1
            numbers = rng.integers(10**7, 10**8, len(rows)).astype("S8")
            rows["name"], rows["cigar"] = np.char.add(b"SRR1234567.", numbers), READ_LENGTH << 4
            rows["bases"] = pairs[rng.integers(0, 16, rows["bases"].shape, np.uint8)]
            rows["scores"] = scores[rng.integers(0, 16, rows["scores"].shape, np.uint8)]
            bam.writelines(bgzf(rows.tobytes()))
        bam.writelines(bgzf(b""))


def read_set(work: Path, kind: str) -> list[Path]:
    """The sizes, directory and table of 20 million reads: one file, under four marks' names."""
    directory, table = work / kind, work / f"{kind}_table.txt"
    if not table.exists():
        directory.mkdir(parents=True)
        files = [directory / f"{mark}.{kind}" for mark in MARKS]
        (write_bam if kind == "bam" else write_bed)(files[0])
        for file in files[1:]:
            os.link(files[0], file)
        table.write_text("".join(f"cell\t{file.stem}\t{file.name}\n" for file in files))
    return [SIZES, directory, table]


def genome(work: Path) -> Path:
    """A directory of 45 million bins: the sample's chromosomes, again and again, in three cells."""
    directory = work / "genome"
    if not directory.exists():
        directory.mkdir(parents=True)
        texts = [gzip.decompress(file.read_bytes()) for file in sorted(SAMPLE.glob("binary/*"))]
        bodies = [gzip.compress(text.partition(b"\n")[2], 6) for text in texts]
        for index in range(GENOME_FILES):
            cell, chromosome = f"cell{index % 3}", f"chr{index // 3}"
            head = gzip.compress(f"{cell}\t{chromosome}\n".encode())
            (directory / f"{cell}_{chromosome}_binary.txt.gz").write_bytes(head + bodies[index % 2])
    return directory


def simulated(
    directory: Path, shares: Floats, emissions: Floats, files: int, bins: int, stay: float
) -> Path:
    """Binary files from a chain that enters its states by `shares` and stays for `stay` bins."""
    if not directory.exists():
        directory.mkdir(parents=True)
        rng = np.random.default_rng(0)
        marks = emissions.shape[1]
        names = "\t".join(f"mark{mark}" for mark in range(marks))
        for index in range(files):
            entered = rng.choice(len(shares), bins, p=shares / shares.sum())
            states = entered[np.cumsum(rng.random(bins) < 1 / stay)]
            text = np.full((bins, marks, 2), ord("\t"), np.uint8)
            text[:, :, 0] = ord("0") + (rng.random((bins, marks)) < emissions[states])
            text[:, -1, 1] = ord("\n")
            head = f"genome\tchr{index + 1}\n{names}\n".encode()
            (directory / f"genome_chr{index + 1}_binary.txt").write_bytes(head + text.tobytes())
    return directory


def dense(work: Path, marks: int, files: int, bins: int) -> Path:
    """Twenty equally common states, in which a third of the calls are 1. No row is common."""
    emissions = np.random.default_rng(marks).beta(0.5, 1.0, (20, marks))
    return simulated(work / f"dense{marks}", np.ones(20), emissions, files, bins, 10)


def stacked(work: Path, marks: int, files: int, bins: int) -> Path:
    """Six assays in many cells, with one call in twenty a 1. A third of the genome is quiet,
    and each of 99 other states has some of the assays in some of the cells."""
    rng = np.random.default_rng(marks)
    assays = rng.beta(0.25, 1.0, (100, 1, 6))
    cells = rng.random((100, marks // 6, 1)) < rng.beta(0.6, 1.2, (100, 1, 1))
    emissions = (0.003 + 0.95 * assays * cells).reshape(100, marks)
    emissions[0] = 0.003
    shares = np.append(49.5, np.ones(99))
    return simulated(work / f"stacked{marks}_{files}", shares, emissions, files, bins, 6)


def linked(source: Path, files: int) -> Path:
    """A directory of this many binary files, which are links to the few of `source`."""
    directory, originals = source.with_name(f"{source.name}_as_{files}"), sorted(source.iterdir())
    if not directory.exists():
        directory.mkdir()
        for index in range(files):
            os.link(originals[index % len(originals)], directory / f"{index}_binary.txt")
    return directory
