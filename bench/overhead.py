#!/usr/bin/env python3
"""Measures what culprit adds. The bare program, culprit and the bare program again take turns."""

from __future__ import annotations

import argparse
import importlib.metadata
import itertools
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path

from ratio import ratio_of
from supervisor import Usage

# Takes the id of the process that was started, and lasts while that works.
Watch = Callable[[int], AbstractContextManager[object]]
# Takes the words that go before the program's command.
Measure = Callable[[list[str], Watch], float]
# How many copies of a program run in each way.
COPIES = 15
# Each row's call, threads and batches in a turn.
CALL_ROWS = {"launch": ("launch", 1, 40), "record": ("record", 1, 600), "create": ("create", 1, 400)}
# Each row's model and copies.
TORCH_ROWS = {
    "PyTorch step": ("small", COPIES),
    "PyTorch transformer": ("transformer", 4),
    "PyTorch graph decoding": ("decode", 4),
    "NCCL all-reduce": ("all-reduce", 5),
}


def output_of(command: list[str], watch: Watch) -> str:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        assert child.stdout is not None
        with watch(child.pid):
            output = child.stdout.read()
    if child.returncode != 0:
        sys.exit(f"{command} ended with status {child.returncode}:\n{output}")
    return output


def printed_by(command: list[str]) -> Measure:
    def measure(prefix: list[str], watch: Watch) -> float:
        output = output_of([*prefix, *command], watch)
        return float(next(line for line in output.splitlines() if line[:1].isdigit()))

    return measure


def served_by(command: list[str], running: ExitStack, count: int) -> Measure:
    """Copies of a program differ by a few percent, and a host's speed drifts, so several copies take short turns."""
    copies: dict[str, deque[subprocess.Popen[str]]] = {}

    def ask(copy: subprocess.Popen[str]) -> float:
        assert copy.stdin is not None and copy.stdout is not None
        print(file=copy.stdin, flush=True)
        return float(next(line for line in copy.stdout if line[:1].isdigit()))

    def dismiss_all() -> None:
        """So that they end side by side."""
        for copy in itertools.chain(*copies.values()):
            assert copy.stdin is not None
            copy.stdin.close()

    def measure(prefix: list[str], watch: Watch) -> float:
        if str(prefix) not in copies:
            pipe, words = subprocess.PIPE, [*prefix, *command]
            wanted = 1 if "compute-sanitizer" in words[0] else count
            started = [subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True) for _ in range(wanted)]
            copies[str(prefix)] = deque(running.enter_context(copy) for copy in started)
            running.callback(dismiss_all)
            for copy in started:
                ask(copy)
        copies[str(prefix)].rotate()
        copy = copies[str(prefix)][0]
        with watch(copy.pid):
            return ask(copy)

    return measure


def duration_of(command: list[str]) -> Measure:
    def measure(prefix: list[str], watch: Watch) -> float:
        start = time.perf_counter_ns()
        output_of([*prefix, *command], watch)
        return time.perf_counter_ns() - start

    return measure


def supervisor_usage(measure: Measure, culprit: list[str]) -> Usage:
    """In runs of its own, since watching would disturb the timing."""
    usage = Usage()
    while usage.elapsed < 2:
        measure(culprit, usage.watch)
    return usage


def take_turns(measure: Measure, prefixes: list[list[str]], rounds: int) -> list[list[float]]:
    """The times of each way. The order changes, so that no way always follows the same other."""
    with ThreadPoolExecutor(len(prefixes)) as pool:
        list(pool.map(measure, prefixes, itertools.repeat(nullcontext)))  # to warm up
    times: list[list[float]] = [[] for _ in prefixes]
    chance = random.Random(0)
    for _ in range(rounds):
        for way in chance.sample(range(len(prefixes)), len(prefixes)):
            times[way].append(measure(prefixes[way], nullcontext))
    return times


def compare(measure: Measure, ways: dict[str, list[str]], rounds: int, copies: int, sanitizer: str | None) -> None:
    """Prints a row for each way. The first also has the figures that all share."""
    bare, again, *others = take_turns(measure, [[], ["env"], *ways.values()], rounds)
    usual = statistics.median(bare)
    scale = f"{measure([sanitizer], nullcontext) / usual:.1f}" if sanitizer else "-"
    shared = f"{ratio_of(again, bare, copies)} | {scale}"
    for (name, prefix), times in zip(ways.items(), others):
        ratio = ratio_of(times, bare, copies)
        usage = supervisor_usage(measure, prefix) if "run" in prefix else "-"
        print(
            f"| {name} | {usual:.0f} | {(ratio.median - 1) * usual:+.0f} | {ratio} | {shared} | {usage} |", flush=True
        )
        shared = "|"


def nccl_of_pytorch() -> str:
    return str(importlib.metadata.distribution("torch").locate_file("nvidia/nccl/lib/libnccl.so.2"))


def peak_mib(command: list[str]) -> float:
    """The largest process so far, so call it in order of size."""
    subprocess.run(command, capture_output=True, check=True)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="an optimised build with tests")
    parser.add_argument("--gpu", action="store_true", help="use the real driver instead of the simulated one")
    parser.add_argument("--sanitizer", action="store_true", help="add compute-sanitizer, which takes minutes")
    parser.add_argument("--rounds", type=int, default=9, help="how many turns each copy of a program gets")
    parser.add_argument("--only", default="", help="only the rows whose name matches this regular expression")
    options = parser.parse_args()
    calls = str(options.build / "bench/bench_calls")
    culprit = [str(options.build / "bin/culprit"), "run", "--"]
    locating = [*culprit[:2], "--locate-faults"]
    idle = str(options.build / "bench/idle_tracer")
    preload = ["env", f"LD_PRELOAD={options.build / 'bench/libempty.so'}"]
    tracers = {
        "--no-ptrace": [*culprit[:2], "--no-ptrace"],
        "idle tracer": [idle],
        "idle tracer with every stop": [idle, "--every-stop"],
    }
    other_ways = {
        "PyTorch step": {"--locate-faults": locating, "CUDA_LAUNCH_BLOCKING=1": ["env", "CUDA_LAUNCH_BLOCKING=1"]},
        "thread": tracers,
        "process": {**tracers, "idle tracer with every stop and an empty library": [idle, "--every-stop", *preload]},
    }
    running = ExitStack()
    live_copies: dict[str, int] = {}
    rows = {name: printed_by([calls, name]) for name in ("thread", "process")}

    def add_served(name: str, command: list[str], copies: int) -> None:
        rows[name], live_copies[name] = served_by(command, running, copies), copies

    for name, words in CALL_ROWS.items():
        add_served(name, [calls, *map(str, words)], COPIES)
    nccl = nccl_of_pytorch() if options.gpu else "libnccl.so.2"
    rows["NCCL recording"] = printed_by([sys.executable, str(Path(__file__).with_name("nccl_calls.py")), nccl])
    if options.gpu:
        add_served("launch, 8 threads", [calls, "launch", "8", "10"], COPIES // 3)
        for name, (model, copies) in TORCH_ROWS.items():
            add_served(name, [sys.executable, str(Path(__file__).with_name("torch_step.py")), model], copies)
    else:
        os.environ["LD_LIBRARY_PATH"] = str(options.build / "simulator")
        rows["start-up"] = duration_of([calls, "thread", "1"])
    print("| | bare, ns | added, ns | culprit | bare again | compute-sanitizer | supervisor |")
    print("|---" * 7 + "|")
    sanitizer = shutil.which("compute-sanitizer") if options.sanitizer else None
    for name, measure in rows.items():
        ways = {name: culprit} | {f"{name}, {way}": prefix for way, prefix in other_ways.get(name, {}).items()}
        chosen = {way: prefix for way, prefix in ways.items() if re.search(options.only, way)}
        if not chosen:
            continue
        rounds = options.rounds * live_copies.get(name, 1)
        with running:
            compare(measure, chosen, rounds, live_copies.get(name, rounds), sanitizer)
    if not options.gpu and not options.only:
        bare = peak_mib([calls, "load"])
        print(f"100 million calls on a million live events add {peak_mib([*culprit, calls, 'load']) - bare:.0f} MiB")


if __name__ == "__main__":
    main()
