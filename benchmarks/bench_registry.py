"""The boot battery for one plain matmul backend that takes every attribute, beside one pass of that
triple loop over the battery's four named shapes."""

import statistics
import subprocess

from harness import BUILD, report

PROCESSES = 9


def measure() -> list[float]:
    output = subprocess.check_output([BUILD / "benchmarks/boot_battery"], text=True)
    return [float(word) for word in output.split()]


if __name__ == "__main__":
    runs = [measure() for _ in range(PROCESSES)]
    first_us, boot_us, kernel_us, loop_us, find_ns, call_ns = map(
        statistics.median, zip(*runs, strict=True)
    )
    for name, took_us in ("boot battery", boot_us), ("boot battery, first in a process", first_us):
        ratio = took_us / loop_us
        measured = f"{took_us / 1e3:.2f} ms, {ratio:.1f} times a triple loop's {loop_us:.0f} us"
        report(name, measured, "5 times", ratio <= 5)
    print(f"        the kernel's own calls, with the repeats: {kernel_us / 1e3:.2f} ms of those")
    print(f"        ka_registry_find: {find_ns:.0f} ns; ka_registry_call adds {call_ns:.0f} ns")
