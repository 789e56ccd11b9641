"""Reads a few observations of a dataset, from its first data file and the videos that go with it.

`LeRobotDataset` would copy every data file to a cache, and fetch whatever a folder lacks.
"""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet
from lerobot.datasets.video_utils import decode_video_frames
from numpy.typing import NDArray
from PIL import Image

from actuon import Error
from actuon.export.dataset import Column, Dataset
from actuon.export.samples import Observation

_EPISODES = "meta/episodes/chunk-000/file-000.parquet"
# Its multiples are spread evenly however many are taken, and no two in a row are close.
_GOLDEN_RATIO = 0.6180339887


class _Episode(NamedTuple):
    data: str
    videos: dict[str, str]
    starts: dict[str, float]
    """Seconds into each video."""


def read_observations(dataset: Dataset, columns: Sequence[Column], count: int) -> list[Observation]:
    """Up to `count`, with uint8 RGB frames. A file that is missing raises `FileNotFoundError`."""
    episodes = _first_episodes(dataset, [each.name for each in columns if each.dtype == "video"])
    first = next(iter(episodes.values()))
    data = _existing(dataset, first.data)
    videos = {name: _existing(dataset, video) for name, video in first.videos.items()}

    stored = [column.name for column in columns if column.name not in videos]
    observations = []
    for row in _spread_rows(data, stored, list(episodes), count):
        observation = {}
        for column in columns:
            if column.name in videos:
                time = episodes[row["episode_index"]].starts[column.name] + row["timestamp"]
                value = _video_frame(videos[column.name], time, dataset.frame_rate)
            else:
                value = _stored_value(dataset, column, row[column.name])
            if value.shape != column.shape:
                raise Error(
                    f"dataset {dataset.name}: {column.name}: expected the shape that its metadata "
                    f"gives, {list(column.shape)}; got {list(value.shape)}. Correct meta/info.json"
                )
            observation[column.name] = value
        if all(np.isfinite(value).all() for value in observation.values()):
            observations.append(observation)
    return observations


def _first_episodes(dataset: Dataset, cameras: Sequence[str]) -> dict[int, _Episode]:
    """Those that have all their files in common with the first."""
    data_path, video_path = dataset.info["data_path"], dataset.info.get("video_path") or ""
    if dataset.has_file_per_episode:
        first = {"episode_chunk": 0, "episode_index": 0}
        videos = {name: video_path.format(video_key=name, **first) for name in cameras}
        return {0: _Episode(data_path.format(**first), videos, dict.fromkeys(cameras, 0.0))}

    def path_of(template: str, row: dict[str, Any], prefix: str, **keys: str) -> str:
        chunk, file = row[f"{prefix}/chunk_index"], row[f"{prefix}/file_index"]
        return template.format(chunk_index=chunk, file_index=file, **keys)

    table = pyarrow.parquet.ParquetFile(_existing(dataset, _EPISODES))
    wanted = [name for name in table.schema_arrow.names if not name.startswith("stats/")]
    episodes = {
        row["episode_index"]: _Episode(
            path_of(data_path, row, "data"),
            {name: path_of(video_path, row, f"videos/{name}", video_key=name) for name in cameras},
            {name: row[f"videos/{name}/from_timestamp"] for name in cameras},
        )
        for row in table.read(wanted).to_pylist()
    }
    files = next(iter(episodes.values()))[:2]
    return {index: episode for index, episode in episodes.items() if episode[:2] == files}


def _spread_rows(
    path: Path, columns: Sequence[str], episodes: Sequence[int], count: int
) -> Iterator[dict[str, Any]]:
    table = pyarrow.parquet.ParquetFile(path).read([*columns, "episode_index", "timestamp"])
    rows = np.flatnonzero(np.isin(table["episode_index"].to_numpy(), episodes))
    places = (int(len(rows) * (number * _GOLDEN_RATIO % 1)) for number in range(count))
    for place in dict.fromkeys(places):
        yield from table.slice(rows[place], 1).to_pylist()


def _video_frame(path: Path, time: float, frame_rate: float) -> NDArray[np.uint8]:
    # PyAV brings its own FFmpeg, and torchcodec does not.
    (frame,) = decode_video_frames(path, [time], 1 / frame_rate, "pyav", return_uint8=True)
    pixels: NDArray[np.uint8] = frame.permute(1, 2, 0).contiguous().numpy()
    return pixels


def _stored_value(dataset: Dataset, column: Column, value: Any) -> NDArray[Any]:
    if not column.is_camera:
        return np.atleast_1d(np.array(value, np.float32))
    file = io.BytesIO(value["bytes"]) if value["bytes"] else _existing(dataset, value["path"])
    with Image.open(file) as image:
        return np.array(image.convert("RGB"))


def _existing(dataset: Dataset, name: str) -> Path:
    path = dataset.files.find(name)
    if path is None:
        raise FileNotFoundError(name)
    return path
