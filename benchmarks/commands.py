"""Times the commands that should answer at once, each in a new process. The target is 0.25 s.

python benchmarks/commands.py
"""

import statistics
import subprocess
import time

from perplexity_agent.cli.clients.entries import own_command
from perplexity_agent.cli.main import SECTIONS

RUNS = 11


def seconds(arguments: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run([*own_command(), *arguments], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def main() -> None:
    helps = [[name, "--help"] for section in SECTIONS.values() for name in section]
    for arguments in [["--version"], ["--help"], *helps]:
        times = [seconds(arguments) for _ in range(RUNS)]
        print(f"{' '.join(arguments):<20} median {statistics.median(times):.3f} s, best {min(times):.3f} s")


if __name__ == "__main__":
    main()
