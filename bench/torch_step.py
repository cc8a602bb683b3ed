"""torch_step.py small|transformer|decode|all-reduce: for each line of input, prints the median nanoseconds of one step.

small        a launch-bound training step of eight small linear layers
transformer  a GPU-bound training step of four transformer layers
decode       sixteen tokens through eight layers, each token one replay of a CUDA graph
all-reduce   a hundred NCCL all-reduces of 4 KiB in a group of one rank, so that all their time is the host's
"""

import contextlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch  # type: ignore

Step = Callable[[], None]


def training(model: Any, batch: Any) -> Step:
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-6)

    def step() -> None:
        optimiser.zero_grad()
        model(batch).sum().backward()
        optimiser.step()

    return step


def transformer(depth: int) -> Any:
    layers = (torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True) for _ in range(depth))
    return torch.nn.Sequential(*layers).to("cuda", torch.bfloat16)


def decoding() -> Step:
    model, token = transformer(8).eval(), torch.randn(1, 1, 1024, device="cuda", dtype=torch.bfloat16)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(token)
        with torch.cuda.graph(graph):
            output = model(token)

    def step(_kept: Any = model) -> None:
        for _ in range(16):
            graph.replay()
            token.copy_(output)

    return step


def reducing() -> Step:
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    values = torch.zeros(1024, device="cuda")

    def step() -> None:
        for _ in range(100):
            torch.distributed.all_reduce(values)

    return step


def timed(step: Step) -> int:
    start = time.perf_counter_ns()
    step()
    torch.cuda.synchronize()
    return time.perf_counter_ns() - start


def main() -> None:
    if sys.argv[1] == "small":
        model = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(8))).cuda()
        step, repeats = training(model, torch.randn(32, 64, device="cuda")), 25
    elif sys.argv[1] == "transformer":
        step, repeats = training(transformer(4), torch.randn(16, 1024, 1024, device="cuda", dtype=torch.bfloat16)), 3
    elif sys.argv[1] == "all-reduce":
        step, repeats = reducing(), 15
    else:
        step, repeats = decoding(), 5
    timed(step)
    # Copies of this program take turns. On the same cores they differ less.
    cores = sorted(os.sched_getaffinity(0))[-4:]
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)
    for _ in sys.stdin:
        print(statistics.median([timed(step) for _ in range(repeats)]), flush=True)


if __name__ == "__main__":
    main()
