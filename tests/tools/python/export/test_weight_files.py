"""Weights in shards, and files that are not what their names say."""

import os
import shutil

import pytest
import torch

import actuon
from actuon.export import export_policy
from actuon.export.original import Original
from actuon.export.weight_files import saved_tensors, unchanged
from tests.tools.python.export.helpers import editing_json, editing_tensors
from tests.tools.python.export.saved_weights import (
    HEAD,
    INDEX,
    WEIGHTS,
    assert_acts_as,
    assert_same_weights,
    loaded,
    shard,
)
from tests.tools.python.export.test_weights import mapped_ranges


def refusal(folder):
    with pytest.raises(actuon.Error) as raised:
        loaded(folder)
    return str(raised.value)


def test_shards_give_the_actions_of_the_single_file(checkpoint, tiny_checkpoint, output):
    shard(checkpoint)
    export_policy(checkpoint, output)
    assert_acts_as(output, tiny_checkpoint)


def test_every_weight_stays_in_the_map_of_its_shard(checkpoint):
    shards = shard(checkpoint)
    weights = list(Original(checkpoint, mapped=True).policy.parameters())
    ranges = [each for path in shards for each in mapped_ranges(path)]
    assert weights
    assert all(any(weight.data_ptr() in each for each in ranges) for weight in weights)


def test_a_change_to_any_shard_or_the_index_is_noticed(checkpoint):
    for path in (*shard(checkpoint), checkpoint / INDEX):
        with pytest.raises(actuon.Error, match=f"{path.name} changed"), unchanged(checkpoint):
            saved_tensors(checkpoint)
            os.utime(path, ns=(0, 0))


def test_a_missing_shard_is_named(checkpoint):
    second = shard(checkpoint)[1]
    second.unlink()
    assert f"lacks {second.name}" in refusal(checkpoint)


def test_shards_without_their_index_are_refused(checkpoint):
    shard(checkpoint)
    (checkpoint / INDEX).unlink()
    assert "without their index" in refusal(checkpoint)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda places, _: places.pop(HEAD), f"puts {HEAD} in no shard, but model-"),
        (lambda places, other: places.update({HEAD: other}), f"puts {HEAD} in model-"),
        (lambda places, other: places.update(spare=other), "which lacks it"),
        (lambda places, other: places.update({HEAD: f"../{other}"}), "names of files beside it"),
        (lambda places, _: places.clear(), "lacks weights"),
    ],
    ids=["unlisted", "misplaced", "absent", "elsewhere", "empty"],
)
def test_an_index_must_agree_with_its_shards(checkpoint, change, cause):
    other = shard(checkpoint)[-1].name
    with editing_json(checkpoint / INDEX) as index:
        assert index["weight_map"][HEAD] != other
        change(index["weight_map"], other)
    assert cause in refusal(checkpoint)


def test_a_single_file_beside_shards_must_hold_the_same(checkpoint, tiny_checkpoint):
    shard(checkpoint)
    shutil.copy(tiny_checkpoint / WEIGHTS, checkpoint)
    assert_same_weights(loaded(checkpoint), loaded(tiny_checkpoint))
    with editing_tensors(checkpoint / WEIGHTS) as weights:
        weights[HEAD][0, 0] += 1
    assert "Remove whichever is stale" in refusal(checkpoint)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"<!DOCTYPE html>\n<html></html>", "a web page"),
        (b"", "cut short, with 0 of at least 8 bytes"),
        (b"no tensors at all", "a damaged one"),
    ],
)
def test_what_stands_in_place_of_the_weights_is_named(checkpoint, content, cause):
    (checkpoint / WEIGHTS).write_bytes(content)
    assert f"{WEIGHTS}: expected a safetensors file" in refusal(checkpoint)
    assert cause in refusal(checkpoint)


def test_a_truncated_shard_says_how_much_is_there(checkpoint):
    last = shard(checkpoint)[-1]
    size = last.stat().st_size
    os.truncate(last, size - 20)
    assert last.name in refusal(checkpoint)
    assert f"{size - 20:,} of at least {size:,} bytes" in refusal(checkpoint)


@pytest.mark.parametrize("name", ["pytorch_model.bin", "model.pt", WEIGHTS])
def test_a_pickle_is_not_read(checkpoint, name):
    (checkpoint / WEIGHTS).unlink()
    torch.save({HEAD: torch.ones(3, 36)}, checkpoint / name)
    assert name in refusal(checkpoint)
    assert "does not read pickles" in refusal(checkpoint)


def test_a_link_that_was_copied_without_its_file_is_named(checkpoint):
    (checkpoint / WEIGHTS).unlink()
    (checkpoint / WEIGHTS).symlink_to("../../blobs/0a")
    assert "links to ../../blobs/0a, which does not exist" in refusal(checkpoint)
