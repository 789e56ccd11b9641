"""`export_policy`, which checks its arguments before it imports anything slow."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from actuon import Error
from actuon.export import lerobot_folder
from actuon.export.destination import Destination

DTYPES = ("fp32", "fp16", "bf16")
WEIGHTS = ("int8",)
DEFAULT_MAX_ERROR = 0.1


def export_policy(
    checkpoint: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    task: str | None = None,
    dtype: str = "fp32",
    weights: str | None = None,
    max_error: float | None = None,
    progress: Callable[[str], object] | None = None,
    tokenizer: str | os.PathLike[str] | None = None,
    without_cameras: Sequence[str] = (),
    cameras: Mapping[str, str] | None = None,
    revision: str | None = None,
    rename_map: Mapping[str, str] | None = None,
    dataset: str | os.PathLike[str] | None = None,
    statistics_prefix: str | None = None,
    lerobot_dir: str | os.PathLike[str] | None = None,
    strip: bool = False,
    intermediates: str | os.PathLike[str] | None = None,
) -> None:
    """Exports a policy with its saved processors, and checks the bundle against LeRobot.

    Args:
        checkpoint: A folder that LeRobot saved, a training run's folder, or a string that is a
            Hugging Face Hub id.
        output: The bundle. It appears whole or not at all; on failure an older file stays. It
            may be left out with `lerobot_dir`.
        task: For a policy that reads text, the one task that the bundle is to take. With none, it
            takes any at run time. A policy that reads no text refuses it.
        dtype: The type of the weights and inputs of matmul, convolution and attention: "fp32",
            "fp16" or "bf16". Sums are always float32.
        weights: "int8" stores the weights of linear layers and embeddings as bytes, with a scale
            for each output channel. By default they have the type `dtype`.
        max_error: With "int8", how far an action may be from that of the original weights, in
            normalised units. The default is 0.1.
        progress: Called with a line of text at each stage.
        tokenizer: A folder with the tokenizer, in place of the one that the checkpoint names.
        without_cameras: The checkpoint's cameras that the robot does not have.
        cameras: What any camera sends, by the robot's name for it: "WxH[:FORMAT[,KEY=VALUE]]", such
            as "640x480", "1280x720:bgr" or "1280x720:nv12,matrix=bt709,range=limited". The formats
            are rgb, bgr, gray, yuyv and nv12.
        revision: With a Hub id, the branch, tag or commit.
        rename_map: The robot's feature names, each mapped to the policy's, as LeRobot takes them.
            It adds to the map that the checkpoint saved.
        dataset: The folder or Hub id of the LeRobot dataset of the training. It gives camera sizes,
            joint names, the robot type, the frame rate, and real frames as test cases.
        statistics_prefix: Where the checkpoint has statistics under several datasets' names, as in
            "so100.buffer.action", the dataset to take.
        lerobot_dir: A folder for the `--policy.path` of lerobot-rollout and lerobot-eval, with the
            bundle and its description. It appears whole or not at all, and replaces only an empty
            folder or an earlier export.
        strip: Leaves the provenance, with the text of the traced functions, out of the bundle. It
            goes in a side file, whose name is that of `output` and then ".provenance".
        intermediates: A file for PyTorch's values within a chunk, for `actuon diff`. With it, a
            bundle that fails its check is kept, under the name of `output` and then ".rejected".

    Raises:
        actuon.Error: The checkpoint is faulty, it overflows "fp16", "int8" costs more than
            `max_error`, or the bundle could not reproduce it.
    """
    paths = {"output": output, "lerobot_dir": lerobot_dir, "intermediates": intermediates}
    for name, path in paths.items():
        if path is not None and not _is_path(path):
            raise Error(f"{name}: expected a path, got {path!r}")
    if dtype not in DTYPES:
        raise Error(f"dtype: expected 'fp32', 'fp16' or 'bf16', got {dtype!r}")
    if isinstance(without_cameras, str):
        raise Error(f"without_cameras: expected a list of names, got {without_cameras!r}")
    if not isinstance(cameras, Mapping | None):
        raise Error(f"cameras: expected a mapping of names to sizes, got {cameras!r}")
    if revision is not None and not _is_name(revision):
        raise Error(f"revision: expected a branch, tag or commit, got {revision!r}")
    if rename_map is not None and not _maps_names(rename_map):
        raise Error(f"rename_map: expected a mapping of names to names, got {rename_map!r}")
    if dataset is not None and not _is_path(dataset):
        raise Error(f"dataset: expected a folder or a Hub id, got {dataset!r}")
    if weights is not None and weights not in WEIGHTS:
        raise Error(f"weights: expected 'int8' or None, got {weights!r}")
    if max_error is not None and weights is None:
        raise Error(f"max_error: expected none without int8 weights, got {max_error}")
    if max_error is not None and not max_error > 0:
        raise Error(f"max_error: expected a positive number, got {max_error}")
    if weights is not None and max_error is None:
        max_error = DEFAULT_MAX_ERROR
    if lerobot_dir is not None:
        _check_side_files(Path(lerobot_dir), output, strip, intermediates)
    report = progress or (lambda line: None)

    def export(bundle: Path, report: Callable[[str], object]) -> None:
        destination = Destination.of(bundle, strip, intermediates)
        # These imports take seconds, which `actuon-export --help` should not pay.
        report("Importing PyTorch and LeRobot")
        try:
            from actuon.export import stages
        except ModuleNotFoundError as error:
            raise Error(f"export needs {error.name}: pip install 'actuon[export]'") from error
        options = stages.Options(
            task=task,
            dtype=dtype,
            tokenizer=tokenizer,
            without_cameras=without_cameras,
            cameras=cameras or {},
            max_error=max_error,
            revision=revision,
            rename_map=rename_map or {},
            dataset=dataset,
            statistics_prefix=statistics_prefix,
            for_lerobot=lerobot_dir is not None,
        )
        stages.run(checkpoint, destination, options, report)

    if lerobot_dir is not None:
        lerobot_folder.write(Path(lerobot_dir), Path(output) if output else None, export, report)
    elif output is not None:
        export(Path(output), report)
    else:
        raise Error("output: expected a bundle's file name, or else lerobot_dir; got neither")


def _check_side_files(
    folder: Path, output: str | os.PathLike[str] | None, strip: bool, intermediates: object
) -> None:
    """LeRobot's folder is replaced whole, and holds nothing but what LeRobot reads."""
    if not strip and intermediates is None:
        return
    paths = Destination.of(Path(output), strip, intermediates) if output else [folder]
    inside = os.path.realpath(folder)
    if any(path and Path(os.path.realpath(path)).is_relative_to(inside) for path in paths):
        raise Error(
            f"expected --output and its side files outside {folder}, as --strip or "
            "--intermediates is given"
        )


def _is_name(value: object) -> bool:
    return isinstance(value, str) and value != ""


def _is_path(value: object) -> bool:
    return _is_name(value) or isinstance(value, os.PathLike)


def _maps_names(value: object) -> bool:
    return isinstance(value, Mapping) and all(map(_is_name, (*value, *value.values())))
