"""`kassay compare` on two agreeing f32 tensors of 2^26 elements, beside a loop that only reads
them and beside NumPy; then how its time and heap grow up to two files of 4 GiB."""

import resource
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import BUILD, KASSAY, report, side_by_side

ELEMENTS = 1 << 26
HEAP_BYTES = 100_000_000


def compare(reference: Path, candidate: Path) -> None:
    def cap_heap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (HEAP_BYTES, HEAP_BYTES))

    command: list[str | Path] = [KASSAY, "compare", reference, candidate]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, preexec_fn=cap_heap)


def in_memory() -> float:
    """Reports each kind of data against the reading loop, and returns the lowest rate."""
    lines = subprocess.check_output([BUILD / "benchmarks/compare_loop"], text=True).splitlines()
    rates = []
    for line in lines:
        name, comparing, reading = line.split("\t")
        share = float(comparing) / float(reading)
        measured = f"{comparing} GB/s, {share:.0%} of a two-thread read at {reading} GB/s"
        report(f"compare in memory, {name}", measured, "70%", share >= 0.7)
        rates.append(float(comparing))
    return min(rates)


def beside_numpy(folder: Path, rate: float) -> None:
    reference = np.random.default_rng(0).standard_normal(ELEMENTS, np.float32)
    candidate = np.nextafter(reference, np.float32(0))
    paths = folder / "reference.npy", folder / "candidate.npy"
    np.save(paths[0], reference)
    np.save(paths[1], candidate)
    allclose = partial(np.allclose, rtol=1.3e-6, atol=1e-5)
    numpy_s, loading_s, command_s = side_by_side(
        lambda: allclose(candidate, reference),
        lambda: allclose(np.load(paths[1]), np.load(paths[0])),
        lambda: subprocess.run([KASSAY, "compare", *paths], check=True, stdout=subprocess.DEVNULL),
    )
    numpy_rate = 8e-9 * ELEMENTS / numpy_s
    measured = f"{rate / numpy_rate:.1f} times numpy.allclose at {numpy_rate:.2f} GB/s"
    report("compare in memory", measured, "15 times", rate >= 15 * numpy_rate)
    print(
        f"        the whole command on cached files: {1e3 * command_s:.1f} ms, "
        f"{numpy_s / command_s:.1f} times numpy.allclose, "
        f"{loading_s / command_s:.1f} times that with numpy.load"
    )


def growth(folder: Path) -> None:
    """The files are sparse, so that this measures kassay and not the disk."""
    pairs = [[folder / f"{side}{gib}.npy" for side in "ab"] for gib in (1, 4)]
    for gib, pair in zip((1, 4), pairs, strict=True):
        for path in pair:
            np.lib.format.open_memmap(path, "w+", np.float32, (gib << 28,))
        compare(*pair)  # fills the page cache
    small_s, large_s = side_by_side(*(partial(compare, *pair) for pair in pairs), rounds=3)
    measured = f"{large_s:.2f} s in 100 MB of heap, {large_s / small_s:.1f} times two of 1 GiB"
    report("compare two 4 GiB files", measured, "linear, so about 4", large_s < 6 * small_s)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        beside_numpy(Path(scratch), in_memory())
        growth(Path(scratch))
