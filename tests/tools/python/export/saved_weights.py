"""Other ways to save a checkpoint's weights, and what export makes of them."""

from huggingface_hub import save_torch_state_dict
from safetensors.torch import load_file

import actuon
from actuon.export.checkpoint import load_policy, load_recipe
from actuon.export.packed import widened
from actuon.export.standard_cases import make_observation
from tests.tools.python.export.helpers import LIMIT, TINY, LeRobot

WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
HEAD = "model.action_head.weight"


def shard(folder):
    """As the Hub's library does it. Gives the shards."""
    weights = {name: each.clone() for name, each in load_file(folder / WEIGHTS).items()}
    (folder / WEIGHTS).unlink()
    size = sum(each.nbytes for each in weights.values())
    save_torch_state_dict(weights, folder, max_shard_size=size // 3)
    shards = sorted(folder.glob("model-*.safetensors"))
    assert len(shards) > 2
    return shards


def loaded(folder, report=lambda line: None):
    """The weights that export would trace."""
    policy = load_policy(folder, load_recipe(folder, None, report), report)
    return {name: widened(each) for name, each in policy.state_dict(keep_vars=True).items()}


def assert_same_weights(actual, expected):
    assert actual.keys() == expected.keys()
    assert [name for name in expected if not actual[name].equal(expected[name])] == []


def assert_acts_as(bundle, checkpoint, case=TINY):
    lerobot, seen = LeRobot(checkpoint), make_observation(case, 5)
    with actuon.Policy(bundle, backend="cpu") as policy:
        assert lerobot.distance(policy.predict_chunk(seen), lerobot.predict_chunk(seen)) <= LIMIT
