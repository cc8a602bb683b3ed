#!/usr/bin/env python3
"""check.py CULPRIT: the tests that need a real GPU. The status is 77 where there is none."""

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
BUILDS = {
    "faults": ["faults.cu", "-O1"],
    "faults-O2": ["faults.cu", "-O2", "-Xcompiler", "-fno-optimize-sibling-calls"],
    "faults-per-thread": ["faults.cu", "-O1", "-cudart", "shared", "--default-stream", "per-thread"],
    "more": ["more_faults.cu", "-O1", "-std=c++20"],
}
OPTIONS = {"host_loop_tramples_driver": ["--guard-heap"]}
# The prologue may fault before the marked call.
LINE_SLACK = {"huge_array_on_stack": 2}


def run(*words):
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        done = subprocess.run([sys.argv[1], "run", "--json", report, *words], capture_output=True, check=False)
        parsed = json.loads(report.read_text())
    alarms = [finding for finding in parsed["findings"] if finding["severity"] != "note"]
    return done, alarms, parsed["coverage"]["driver_calls"]


def complaint_unless_silent(*words):
    done, alarms, calls = run(*words)
    return "" if done.returncode == 0 and calls > 0 and not alarms else done.stderr.decode(errors="replace")


def complaint_about_fault(command, source, row):
    name, cause = row.split()
    lines = (HERE / source).read_text().splitlines()
    mark = next(number for number, text in enumerate(lines, 1) if re.search(rf" AT {name}$", text))
    words = [*OPTIONS.get(name, []), *command, name]
    done, alarms, _ = run(*words)
    location = (alarms[0].get("location") if alarms else None) or {}
    is_there = location.get("file", "").endswith(source) and abs(location["line"] - mark) <= LINE_SLACK.get(name, 0)
    if not is_there or alarms[0]["cause"] != cause:
        return f"{name}: wanted {cause} at line {mark}\n{done.stderr.decode(errors='replace')}"
    return complaint_unless_silent(*words, "fixed")


def listing(command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def tally(name, complaints):
    complaints = list(complaints)
    print(*filter(None, complaints), f"{name}: {complaints.count('')} of {len(complaints)}", sep="\n", flush=True)
    return not any(complaints)


def main():
    if not shutil.which("nvidia-smi") and not Path("/etc/nv_tegra_release").exists():
        print("skipped: this machine has no NVIDIA GPU")
        return 77
    if not shutil.which("nvcc"):
        print("skipped: nvcc is not on PATH")
        return 77
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(6) as pool:

        def build(name):
            source, *flags = BUILDS[name]
            program = f"{folder}/{name}"
            subprocess.run(["nvcc", "-g", "-arch=native", *flags, HERE / source, "-o", program, *LIBRARIES], check=True)
            return name, [program], source

        suites = list(pool.map(build, BUILDS))
        if importlib.util.find_spec("torch"):
            suites.append(("python", [sys.executable, HERE / "python_faults.py"], "python_faults.py"))
        results = [
            tally(name, pool.map(lambda row, c=command, s=source: complaint_about_fault(c, s, row), listing(command)))
            for name, command, source in suites
        ]
        workloads = [sys.executable, HERE / "workloads.py"]
        # Each is named after the framework that it needs.
        names = [name for name in listing(workloads) if importlib.util.find_spec(name.split("_")[0])]
        results.append(tally("workloads", pool.map(lambda name: complaint_unless_silent(*workloads, name), names)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
