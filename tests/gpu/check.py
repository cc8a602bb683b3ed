#!/usr/bin/env python3
"""check.py CULPRIT [SUITE...]: the tests that need a real GPU. The status is 77 where there is none."""

import importlib.util
import json
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIBRARIES = ["-lcuda", "-lcublas", "-lcublasLt", "-lcufft", "-lcurand", "-lcusolver", "-lcusparse"]
# Each suite's source, and the flags for nvcc.
FAULTS = {
    "faults": ["faults.cu", "-O1"],
    "faults-O2": ["faults.cu", "-O2", "-Xcompiler", "-fno-optimize-sibling-calls"],
    "faults-per-thread": ["faults.cu", "-O1", "-cudart", "shared", "--default-stream", "per-thread"],
    "more": ["more_faults.cu", "-O1", "-std=c++20"],
    "python": ["python_faults.py"],
    **{
        name: [f"{name}.cu", "-O1", "-lineinfo"] for name in ("wild", "device_faults", "hangs", "streams", "rejections")
    },
    **{f"{name}-python": [f"{name}.py"] for name in ("wild", "device_faults", "hangs", "streams", "memory")},
}
CORRECT = {"legal": ["legal.cu", "-O1"], "more_legal": ["more_legal.cu", "-O1"], "workloads": ["workloads.py"]}
# A Python case needs PyTorch, unless its name has one of these.
FRAMEWORKS = {"cupy", "jax", "numba", "triton"}
OPTIONS = {"host_loop_tramples_driver": ["--guard-heap"]}
# The prologue may fault before the marked call.
LINE_SLACK = {"huge_array_on_stack": 2}
MOST_CANDIDATES = 12  # as many as the text report lists
TIME_LIMIT = 180  # seconds, for one case
# For each device fault so far, whether the default options gave its line, and not only candidates.
exact_by_default = []


class Run:
    def __init__(self, words):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "report.json")
            command = ["timeout", "-s", "KILL", str(TIME_LIMIT), sys.argv[1], "run", "--json", path, *words]
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
            )
            report = json.loads(path.read_text()) if path.exists() else {}
        self.status, self.out, self.err = done.returncode, done.stdout, done.stderr
        self.alarms = [finding for finding in report.get("findings", []) if finding["severity"] != "note"]
        self.calls = report.get("coverage", {}).get("driver_calls", 0)


def complaint_unless_silent(words, last_word=""):
    run = Run(words)
    if run.status == 0 and run.calls > 0 and not run.alarms and run.out.rstrip().endswith(last_word):
        return ""
    return f"{' '.join(map(str, words))}: wanted silence and status 0, got {run.status}\n{run.err}"


def marked_line(source, mark):
    lines = (HERE / source).read_text().splitlines()
    return next((number for number, text in enumerate(lines, 1) if re.search(rf" {mark}$", text)), None)


def is_at(thing, source, line, slack=0):
    location = thing.get("location") or {}
    return Path(location.get("file", "")).name == source and abs(location.get("line", 0) - line) <= slack


def complaint_in_mode(command, source, name, cause, options):
    """By default the guilty launch need only be a candidate. With --locate-faults it must be exact."""
    words = [*options, "--", *command, name]
    run = Run(words)
    first = run.alarms[0] if run.alarms else {}
    line, kernel_line = marked_line(source, f"AT {name}"), marked_line(source, f"KERNEL {name}")
    is_exact = "--locate-faults" in options
    if cause == "device-fault" and not is_exact:
        exact_by_default.append(is_at(first, source, line))
    places = [first, *([] if is_exact else first.get("candidates", [])[:MOST_CANDIDATES])]
    if first.get("cause") != cause or not any(is_at(place, source, line, LINE_SLACK.get(name, 0)) for place in places):
        return f"{name} {' '.join(options)}: wanted {cause} at line {line}\n{run.err}"
    if is_exact and kernel_line and not is_at(first.get("kernel", {}), source, kernel_line):
        return f"{name} {' '.join(options)}: wanted the kernel's line {kernel_line}\n{run.err}"
    if run.status == 0 and first["severity"] == "error":
        return f"{name} {' '.join(options)}: wanted a status other than 0\n{run.err}"
    return complaint_unless_silent([*words, "fixed"])


def complaint_about_fault(command, source, row):
    name, cause = row.split()
    modes = {"hang": [["--hang-timeout", "8"]], "device-fault": [[], ["--locate-faults"]]}
    complaints = (
        complaint_in_mode(command, source, name, cause, options)
        for options in modes.get(cause, [OPTIONS.get(name, [])])
    )
    return "\n".join(filter(None, complaints))


def build(folder, suite):
    """Returns the command that runs the suite's program."""
    source, *flags = {**FAULTS, **CORRECT}[suite]
    if source.endswith(".py"):
        return [sys.executable, "-B", HERE / source]
    program = f"{folder}/{suite}"
    subprocess.run(["nvcc", "-g", "-arch=native", *flags, HERE / source, "-o", program, *LIBRARIES], check=True)
    return [program]


def has_framework(row):
    needed = FRAMEWORKS.intersection(row.split()[0].split("_")) or {"torch"}
    return all(importlib.util.find_spec(name) for name in needed)


def check_suite(pool, suite, command):
    """A suite that runs no case has shown nothing, and fails."""
    source = {**FAULTS, **CORRECT}[suite][0]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    rows = [row for row in listed if not source.endswith(".py") or has_framework(row)]
    if suite in FAULTS:
        complaints = list(pool.map(lambda row: complaint_about_fault(command, source, row), rows))
    else:
        complaints = list(pool.map(lambda row: complaint_unless_silent(["--", *command, row], "ok"), rows))
    skipped = f"; {len(listed) - len(rows)} skipped for want of a framework" if len(rows) < len(listed) else ""
    print(*filter(None, complaints), f"{suite}: {complaints.count('')} of {len(rows)}{skipped}", sep="\n", flush=True)
    return bool(rows) and not any(complaints)


def main():
    known = [*FAULTS, *CORRECT]
    suites = sys.argv[2:] or known
    if len(sys.argv) < 2 or not set(suites) <= set(known):
        print(__doc__, "The suites:", *known, file=sys.stderr)
        return 2
    if not shutil.which("nvidia-smi") and not Path("/etc/nv_tegra_release").exists():
        print("skipped: this machine has no NVIDIA GPU")
        return 77
    if not shutil.which("nvcc"):
        print("skipped: nvcc is not on PATH")
        return 77
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(6) as pool:
        commands = list(pool.map(lambda suite: build(folder, suite), suites))
        failed = [suite for suite, command in zip(suites, commands) if not check_suite(pool, suite, command)]
    if exact_by_default:
        print(f"device faults whose line is exact by default: {sum(exact_by_default)} of {len(exact_by_default)}")
    if failed:
        print("failed, or ran no case:", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
