"""Times programs and functions, and picks the best of several runs."""

import resource
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bench import BenchError

# A contestant gets no further run once it has had this long, since a long run varies less.
ENOUGH_SECONDS = 6


@dataclass(frozen=True)
class Timing:
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int = 0  # Resident. Known only of a process.


Run = Callable[[], Timing]


def run_program(command: Sequence[object]) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"{' '.join(words)} ended with status {done.returncode}:\n{done.stderr}")
    return done


def time_program(command: Sequence[object]) -> Timing:
    def cpu_of_children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    cpu, wall = cpu_of_children(), time.monotonic()
    # A child of ours would inherit this large process's peak, so GNU time stands between.
    done = run_program(["time", "--format", "\n%M", *command])
    return Timing(cpu_of_children() - cpu, time.monotonic() - wall, int(done.stderr.split()[-1]) * 1024)


def time_function(work: Callable[[], object]) -> Timing:
    cpu, wall = time.process_time(), time.monotonic()
    work()
    return Timing(time.process_time() - cpu, time.monotonic() - wall)


def best_in_turns(contestants: Mapping[str, Run], runs: int) -> dict[str, Timing]:
    """The least times and the greatest peak of each. They take turns, so that a slow spell hits them all."""
    timings: dict[str, list[Timing]] = {name: [] for name in contestants}
    for _ in range(runs):
        for name, run in contestants.items():
            if sum(timing.wall_seconds for timing in timings[name]) < ENOUGH_SECONDS:
                timings[name].append(run())
    return {
        name: Timing(
            min(timing.cpu_seconds for timing in taken),
            min(timing.wall_seconds for timing in taken),
            max(timing.peak_bytes for timing in taken),
        )
        for name, taken in timings.items()
    }
