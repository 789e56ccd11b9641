"""Each runtime from a raw observation to a chunk, with the settings that are worth trying."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import onnx_model
import onnxruntime
import torch
from race import Chunk, Runner
from workload import Workload, refresh

import actuon
from actuon.export.draws import supplying
from actuon.export.original import Original

ACTUON = "Actuon"
ONNX_RUNTIME = f"ONNX Runtime {onnxruntime.__version__}"
PYTORCH = f"PyTorch {torch.__version__} eager"

Family = Callable[[Workload, int], list[Runner]]
"""A peer's settings for a number of threads."""


def actuon_runner(work: Workload, threads: int) -> Runner:
    policy = actuon.Policy(work.bundle, backend="cpu", threads=threads)
    seen = {name: work.observation[name] for name in policy.inputs}

    def answer() -> Chunk:
        policy.reset(task=work.original.task)
        return policy.predict_chunk(seen, work.noise)

    return Runner(ACTUON, policy.device, threads, answer, partial(policy.predict_chunk, seen))


def onnx_runners(exporter: str, work: Workload, threads: int) -> list[Runner]:
    """It is handed its history and draws ready made, which the others must keep and make."""
    model = work.folder / f"{exporter}.onnx"
    exporter_code = Path(actuon.__file__).parent.glob("export/**/*.py")
    refresh(
        model,
        [*work.weights(), *exporter_code, Path(onnx_model.__file__)],
        partial(onnx_model.export, work.original, exporter),
    )
    inputs = onnx_model.first_inputs(work.original, work.observation, work.noise)

    def runner(settings: str, level: onnxruntime.GraphOptimizationLevel) -> Runner:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = level
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        read = {each.name: inputs[each.name] for each in session.get_inputs()}

        def predict() -> Chunk:
            chunk: Chunk = session.run(None, read)[0]
            return chunk

        return Runner(ONNX_RUNTIME, f"{exporter}, {settings}", threads, predict, predict)

    # The highest level changes the layout of convolutions, which is not always a gain.
    levels = onnxruntime.GraphOptimizationLevel
    return [
        runner("all optimisations", levels.ORT_ENABLE_ALL),
        runner("plain layout", levels.ORT_ENABLE_EXTENDED),
    ]


def pytorch_runners(work: Workload, threads: int) -> list[Runner]:
    def runner(settings: str, original: Original, one_dnn: bool) -> Runner:
        @contextmanager
        def running() -> Iterator[None]:
            torch.set_num_threads(threads)
            with (
                torch.inference_mode(),
                torch.backends.mkldnn.flags(enabled=one_dnn, allow_tf32=None),
            ):
                yield

        def answer() -> Chunk:
            original.reset()
            with running(), supplying(work.noise):
                return original.predict_chunk(work.observation)

        def predict() -> Chunk:
            with running():
                return original.predict_chunk(work.observation)

        return Runner(PYTORCH, settings, threads, answer, predict)

    channels_last = Original(work.checkpoint)
    channels_last.policy.to(memory_format=torch.channels_last)
    return [
        runner("oneDNN", work.original, True),
        runner("oneDNN, channels last", channels_last, True),
        runner("no oneDNN", work.original, False),
    ]


# Of a peer's families, the first with a right answer is timed.
PEERS: dict[str, list[Family]] = {
    "onnx": [partial(onnx_runners, exporter) for exporter in onnx_model.EXPORTERS],
    "pytorch": [pytorch_runners],
}


def keep_freed_memory() -> None:
    """Otherwise glibc unmaps large tensors, and PyTorch faults them in again at every chunk."""
    trim_threshold, mmap_limit = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_limit, 0)
