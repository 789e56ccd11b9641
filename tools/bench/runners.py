"""Each runtime from a raw observation to a chunk, with the settings that are worth trying."""

import ctypes
import warnings
from pathlib import Path

import onnxruntime
import torch
from race import Chunk, Runner

import actuon
from actuon.export.original import Original
from actuon.export.samples import Observation
from actuon.export.wrapper import ChunkWrapper

ACTUON = "Actuon"
ONNX_RUNTIME = f"ONNX Runtime {onnxruntime.__version__}"
PYTORCH = f"PyTorch {torch.__version__} eager"


def actuon_runner(bundle: Path, observation: Observation, threads: int) -> Runner:
    policy = actuon.Policy(bundle, backend="cpu", threads=threads)
    return Runner(ACTUON, policy.device, threads, lambda: policy.predict_chunk(observation))


def export_onnx(original: Original, observation: Observation, path: Path) -> None:
    """One graph with the processors in it, like a bundle.

    The older exporter takes seconds, where the newer takes minutes over ACT's lists of tokens.
    """
    names = [feature.name for feature in original.inputs]
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            ChunkWrapper(original).eval(),
            tuple(torch.from_numpy(observation[name]) for name in names),
            path,
            input_names=names,
            dynamo=False,
        )


def onnx_runners(model: Path, observation: Observation, threads: int) -> list[Runner]:
    """The highest level changes the layout of convolutions, which is not always a gain."""

    def runner(settings: str, level: onnxruntime.GraphOptimizationLevel) -> Runner:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = level
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return Runner(ONNX_RUNTIME, settings, threads, lambda: session.run(None, observation)[0])

    levels = onnxruntime.GraphOptimizationLevel
    return [
        runner("all optimisations", levels.ORT_ENABLE_ALL),
        runner("plain layout", levels.ORT_ENABLE_EXTENDED),
    ]


def pytorch_runners(checkpoint: Path, observation: Observation, threads: int) -> list[Runner]:
    def runner(settings: str, original: Original, one_dnn: bool) -> Runner:
        def predict() -> Chunk:
            torch.set_num_threads(threads)
            with (
                torch.inference_mode(),
                torch.backends.mkldnn.flags(enabled=one_dnn, allow_tf32=None),
            ):
                return original.predict_chunk(observation)

        return Runner(PYTORCH, settings, threads, predict)

    stock = Original(checkpoint)
    channels_last = Original(checkpoint)
    channels_last.policy.to(memory_format=torch.channels_last)
    return [
        runner("oneDNN", stock, True),
        runner("oneDNN, channels last", channels_last, True),
        runner("no oneDNN", stock, False),
    ]


def keep_freed_memory() -> None:
    """Otherwise glibc unmaps large tensors, and PyTorch faults them in again at every chunk."""
    trim_threshold, mmap_limit = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_limit, 0)
