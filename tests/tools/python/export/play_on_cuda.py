"""Run in a process whose driver is the virtual GPU: BUNDLE EPISODES RESULT.

A tick of an episode is an observation, or a pair of that and its noise. Text between ticks is a
new task.
"""

import ctypes
import pickle
import sys
from pathlib import Path

import actuon

bundle, episodes_file, result_file = map(Path, sys.argv[1:])
counter = ctypes.CDLL("libcuda.so.1").actuon_vgpu_counter
counter.argtypes, counter.restype = [ctypes.c_char_p], ctypes.c_int64

counted = (
    "graph_launches",
    "kernel_launches",
    "kernel_nodes_run",
    "graphs_instantiated",
    "device_allocations",
    "pinned_allocations",
)
result = {name: [] for name in ("actions", *counted)}
with actuon.Policy(bundle, backend="cuda", timeout=3600) as policy:
    for episode in pickle.loads(episodes_file.read_bytes()):
        policy.reset()
        for tick in episode:
            if isinstance(tick, str):
                policy.set_task(tick)
                continue
            arguments = tick if isinstance(tick, tuple) else (tick,)
            before = {name: counter(name.encode()) for name in counted}
            result["actions"].append(policy.step(*arguments))
            for name, count in before.items():
                result[name].append(counter(name.encode()) - count)
result["faults"] = counter(b"faults")
result_file.write_bytes(pickle.dumps(result))
