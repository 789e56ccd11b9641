"""Times a LeRobot policy in PyTorch, the way `actuon-qualify time` does.

Every policy runs eagerly, and ACT also as a CUDA graph.
"""

import argparse
import json
import math
import os
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.processor import DeviceProcessorStep
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS
from torch import Tensor, nn

from actuon.export.draws import recording, supplying
from actuon.export.original import Original
from actuon.export.samples import Observation

Batch = dict[str, Tensor]

_TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# In normalised units. PyTorch only has to show that it computes the same function.
_TOLERANCES = {"fp32": 1e-3, "fp16": 0.05, "bf16": 0.3}
_TICK_S = 1 / 30
_MOST_WARM_UP_CHUNKS = 20
_RUNS_BEFORE_CAPTURE = 3


class Pipeline:
    """LeRobot's policy and processors on one device, with the policy's weights in `dtype`."""

    def __init__(self, original: Original, device: torch.device, dtype: torch.dtype) -> None:
        self.original, self.device, self.dtype = original, device, dtype
        self.raw_device = device
        # The normalisers follow their inputs to the device, which these steps would undo.
        for processor in (original.preprocessor, original.postprocessor):
            processor.steps = [s for s in processor.steps if not isinstance(s, DeviceProcessorStep)]
        self.policy = original.policy
        self.move_policy()

    def move_policy(self) -> None:
        self.policy.to(self.device, self.dtype)

    def preprocess(self, raw: Batch) -> Batch:
        batch: dict[str, Any] = {} if self.original.task is None else {"task": self.original.task}
        for feature in self.original.inputs:
            tensor = raw[feature.name]
            if feature.is_image:
                tensor = tensor.permute(2, 0, 1).contiguous() / 255
            batch[feature.name] = tensor.unsqueeze(0)
        processed: Batch = self.original.preprocessor(batch)
        return processed

    def normalise(self, raw: Batch) -> Batch:
        batch = self.preprocess(raw)
        return {name: batch[name].to(self.dtype) for name in raw}

    def predict(self, batch: Batch) -> Tensor:
        return self.original.recipe.original_chunk(self.policy, dict(batch))

    def unnormalise(self, actions: Tensor) -> Tensor:
        chunk: Tensor = self.original.postprocessor(actions.float())[0]
        return chunk

    def whole(self, raw: Batch) -> Tensor:
        return self.unnormalise(self.predict(self.normalise(raw)))

    def wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.current_stream().synchronize()


class ActPipeline(Pipeline):
    """With what ACT needs to run in 16 bits, and to be captured."""

    def __init__(self, original: Original, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(original, device, dtype)
        # ACT makes its latent in float32, whatever its weights are.
        self.policy.model.encoder_latent_input_proj.register_forward_pre_hook(
            lambda _, inputs: (inputs[0].to(dtype),)
        )

    def keep_positions(self) -> None:
        """Computes the image's position embedding once, as whoever captures a graph would."""
        embedding = self.policy.model.encoder_cam_feat_pos_embed
        compute, known = embedding.forward, {}

        def look_up(features: Tensor) -> Any:
            if features.shape not in known:
                known[features.shape] = compute(features)
            return known[features.shape]

        embedding.forward = look_up


class TextPipeline(Pipeline):
    """These policies do part of their work in float32, so only their products get `dtype`."""

    def move_policy(self) -> None:
        for module in self.policy.modules():
            if isinstance(module, (nn.Linear, nn.Conv2d)):
                module.to(self.device, self.dtype)
        self.policy.to(self.device)

    def normalise(self, raw: Batch) -> Batch:
        batch = self.preprocess(raw)
        names = (*raw, OBS_LANGUAGE_TOKENS, OBS_LANGUAGE_ATTENTION_MASK, "domain_id")
        return {name: batch[name].to(self.device) for name in names if name in batch}

    def predict(self, batch: Batch) -> Tensor:
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            return super().predict(batch)


class FastWamPipeline(TextPipeline):
    """It takes the task as text, and keeps the name of its device."""

    def move_policy(self) -> None:
        super().move_policy()
        self.policy.model.vae.to(self.dtype)
        self.policy.model.device = self.device

    def normalise(self, raw: Batch) -> Batch:
        task: Any = self.original.task
        return super().normalise(raw) | {"task": task}


class HostPipeline(TextPipeline):
    """The processors of these policies work in NumPy or Pillow, and so stay on the host."""

    def __init__(self, original: Original, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(original, device, dtype)
        self.raw_device = torch.device("cpu")
        self.policy.config.device = str(device)

    def normalise(self, raw: Batch) -> Batch:
        batch = self.original.recipe.complete(self.preprocess(raw))
        return {
            name: value.to(self.device) if isinstance(value, Tensor) else value
            for name, value in batch.items()
        }

    def unnormalise(self, actions: Tensor) -> Tensor:
        return super().unnormalise(actions.cpu())


class GrootPipeline(HostPipeline):
    def move_policy(self) -> None:
        super().move_policy()
        self.policy.config.use_bf16 = self.dtype == torch.bfloat16


class JepaPipeline(HostPipeline):
    """As in LeRobot, only the tower has 16 bits. The recipe keeps that from autocast."""

    def move_policy(self) -> None:
        self.policy.to(self.device)
        if self.dtype != torch.float32:
            model = self.policy.model
            del model._qwen_last_decoder_hidden
            model.qwen.to(self.dtype)


class WallXPipeline(Pipeline):
    """With LeRobot's own mixed types and packed attention, which the recipe undoes."""

    def move_policy(self) -> None:
        from lerobot.policies.wall_x.qwen_model import configure_wall_x_vision_attention

        model = self.policy.model
        configure_wall_x_vision_attention(model.visual, "auto")
        if self.dtype == torch.bfloat16:
            del model.action_preprocessor.proprioception_proj
            model.to(self.device).to_bfloat16_for_selected_params()
        else:
            super().move_policy()

    def normalise(self, raw: Batch) -> Batch:
        return self.preprocess(raw)


class LingBotPipeline(Pipeline):
    """As in LeRobot, all its weights have `dtype`, and the task is encoded once an episode."""

    def move_policy(self) -> None:
        super().move_policy()
        self.policy.dtype, self.policy.config.device = self.dtype, str(self.device)

    def normalise(self, raw: Batch) -> Batch:
        return self.preprocess(raw)


_PIPELINES: dict[str, type[Pipeline]] = {
    "act": ActPipeline,
    "eo1": HostPipeline,
    "evo1": HostPipeline,
    "fastwam": FastWamPipeline,
    "groot": GrootPipeline,
    "lingbot_va": LingBotPipeline,
    "molmoact2": HostPipeline,
    "vla_jepa": JepaPipeline,
    "wall_x": WallXPipeline,
}


def pipeline_for(original: Original) -> type[Pipeline]:
    usual = TextPipeline if original.recipe.reads_text else Pipeline
    return _PIPELINES.get(original.recipe.config.type, usual)


Work = Callable[[], Tensor]


def without_uploads(work: Work, device: torch.device) -> Tensor:
    """ACT makes its latent on the CPU and copies it over, which a capture does not allow."""
    with device:
        return work()


def eager(work: Work, device: torch.device) -> Work:
    return work


def captured(work: Work, device: torch.device) -> Work:
    side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(_RUNS_BEFORE_CAPTURE):
            without_uploads(work, device)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        output = without_uploads(work, device)

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay


def time_at(period_s: float, run: Callable[[], object], chunks: int) -> dict[str, float]:
    """Starts a chunk every period, or as soon as the last has ended. Ranks are the nearest."""
    milliseconds = []
    due = time.perf_counter()
    for _ in range(chunks):
        due += period_s
        if (wait_s := due - time.perf_counter()) > 0:
            time.sleep(wait_s)
        start = time.perf_counter()
        run()
        milliseconds.append((time.perf_counter() - start) * 1e3)
    milliseconds.sort()
    ranks = {"p50_ms": 50, "p99_ms": 99, "max_ms": 100}
    return {key: milliseconds[math.ceil(chunks * rank / 100) - 1] for key, rank in ranks.items()}


class Trial:
    """Whatever is prepared sees one observation, and is then checked and timed on another."""

    def __init__(self, checkpoint: Path, dtype: str, device: torch.device, chunks: int) -> None:
        original = Original(checkpoint)
        self._decoy, self._observation = original.sample(0), original.sample(1)
        with recording(torch.Generator().manual_seed(0)) as noise:
            self._expected = original.predict_chunk(self._observation)
        self._noise = [torch.tensor(draw, device=device) for draw in noise]
        self._spreads = np.array([joint.spread for joint in original.joints])
        self._tolerance, self._chunks = _TOLERANCES[dtype], chunks
        if original.recipe.config.type == "pi0_fast" and dtype != "fp32":
            # Rounding changes a token, and then all that follow.
            self._tolerance = math.inf
        self.pipeline = pipeline_for(original)(original, device, _TYPES[dtype])

    def on_gpu(self, prepare: Callable[[Work, torch.device], Work]) -> dict[str, Any]:
        """The policy alone, from normalised inputs on the GPU to normalised actions there."""
        pipeline = self.pipeline
        batch = pipeline.normalise(self._upload(self._decoy))
        work = prepare(lambda: pipeline.predict(batch), pipeline.device)
        fresh = pipeline.normalise(self._upload(self._observation))
        if prepare is eager:
            batch.update(fresh)
        else:
            for name, tensor in fresh.items():
                batch[name].copy_(tensor)

        def run() -> Tensor:
            actions = work()
            pipeline.wait()
            return actions

        return self._measure(run, pipeline.unnormalise(self._first_chunk(run)).cpu())

    def from_host(self, prepare: Callable[[Work, torch.device], Work]) -> dict[str, Any]:
        """From raw frames in pageable memory, through pinned memory, to actions on the host."""
        pipeline = self.pipeline
        raw = self._upload(self._decoy)
        work = prepare(lambda: pipeline.whole(raw), pipeline.device)
        pin = pipeline.raw_device.type == "cuda"
        staged = {
            name: torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=pin)
            for name, tensor in raw.items()
        }

        def run() -> Tensor:
            for name, array in self._observation.items():
                np.copyto(staged[name].numpy(), array)
                raw[name].copy_(staged[name], non_blocking=True)
            return work().cpu()

        return self._measure(run, self._first_chunk(run))

    def _upload(self, observation: Observation) -> Batch:
        device = self.pipeline.raw_device
        return {name: torch.tensor(array, device=device) for name, array in observation.items()}

    def _first_chunk(self, run: Work) -> Tensor:
        """Of an episode, with the draws of the expected one. Timed chunks make their own."""
        self.pipeline.original.reset()
        with supplying(self._noise):
            return run()

    def _measure(self, run: Work, chunk: Tensor) -> dict[str, Any]:
        error = float(np.max(np.abs(chunk.numpy() - self._expected) / self._spreads))
        if not error <= self._tolerance:
            raise ValueError(f"expected an error of at most {self._tolerance}, got {error:.2g}")
        for _ in range(min(self._chunks, _MOST_WARM_UP_CHUNKS)):
            run()
        return {
            "max_error": error,
            "back_to_back": time_at(0, run, self._chunks),
            "at_30_hz": time_at(_TICK_S, run, (self._chunks + 1) // 2),
        }


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="example:\n  python3 time_pytorch.py checkpoint bf16 200",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("dtype", choices=_TYPES)
    parser.add_argument("chunks", type=int)
    parser.add_argument("--cpu", action="store_true", help="eager alone, to test this program")
    arguments = parser.parse_args()
    if not arguments.cpu and not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} sees no CUDA device")

    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    device = torch.device("cpu" if arguments.cpu else "cuda:0")
    report: dict[str, Any] = {
        "torch": torch.__version__,
        "cudnn": None if arguments.cpu else torch.backends.cudnn.version(),  # type: ignore[no-untyped-call]
        "ran_on": "cpu" if arguments.cpu else torch.cuda.get_device_name(),
        "failures": [],
    }
    trial = Trial(arguments.checkpoint, arguments.dtype, device, arguments.chunks)
    # A failed capture can spoil the process, so eager comes first and each result stands alone.
    for mode, prepare in [("eager", eager), ("graph", captured)]:
        if prepare is captured:
            if arguments.cpu or not isinstance(trial.pipeline, ActPipeline):
                break
            trial.pipeline.keep_positions()
        report[mode] = {}
        for measure in (trial.on_gpu, trial.from_host):
            try:
                with torch.inference_mode():
                    report[mode][measure.__name__] = measure(prepare)
            except Exception as error:
                traceback.print_exc()
                report["failures"].append(f"{mode}, {measure.__name__}: {error}")
        print(json.dumps(report), file=sys.stderr)
    print(json.dumps(report), flush=True)
    return 1 if report["failures"] else 0


if __name__ == "__main__":
    # Tearing down a context that a capture spoiled can abort, which would discard the report.
    os._exit(main())
