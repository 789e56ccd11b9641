"""Small bundles that read text and have real-time chunking, and whose chunks show what they got."""

from functools import cache

import numpy as np
from tokenizers import Tokenizer, models
from transformers import TokenizersBackend

from actuon import _compiler
from actuon.export.text import PromptForm, compile_prompt

LENGTH = 12
OBSERVATION = {"observation.state": np.zeros(2, np.float32)}
PREVIOUS = np.arange(1, 2 * LENGTH + 1, dtype=np.float32).reshape(LENGTH, 2)


@cache
def prompt():
    """It has a token for each letter."""
    vocabulary = {name: token for token, name in enumerate(["<pad>", *"abc\u00e9"])}
    letters = Tokenizer(models.BPE(vocabulary, []))
    tokenizer = TokenizersBackend(tokenizer_object=letters, pad_token="<pad>")
    return compile_prompt(tokenizer, PromptForm(LENGTH))


def unguided_chunk(task):
    tokens, mask = prompt().build(task)
    return np.stack([np.square(tokens) + mask, np.zeros(LENGTH)], axis=1).astype(np.float32)


def write(path, **options):
    """An action is the state plus (token**2 + mask, weight * max_weight * previous[1])."""
    builder = _compiler.Builder()
    builder.set_source("node", "aten.test")
    state = builder.input("observation.state", "vector", [2])
    tokens, mask = builder.prompt(LENGTH)
    previous, weights, max_weight = builder.guidance(LENGTH, 2)
    squares = builder.binary("multiply", tokens, tokens)
    read = builder.reshape(builder.binary("add", squares, mask), [LENGTH, 1])
    pull = builder.reshape(builder.binary("multiply", weights, max_weight), [LENGTH, 1])
    guided = builder.binary("multiply", pull, builder.slice(previous, 1, 1, 2))
    chunk = builder.binary("add", builder.concatenate([read, guided], 1), state)

    task = options.get("fixed_task", "cab")
    expected = unguided_chunk(task)
    expected[:2, 1] = 4 * PREVIOUS[:2, 1]
    call = _compiler.TestCall(
        "predict_chunk", [0], expected, task=task, previous=PREVIOUS.ravel().tolist(), delay=2
    )
    unguided = _compiler.TestCall("predict_chunk", [1], unguided_chunk(task) + 1)
    builder.compile(chunk).write(
        str(path),
        policy="test",
        joints=[_compiler.Joint()] * 2,
        actions_per_chunk=3,
        blobs=[np.full(2, state, np.float32).tobytes() for state in (0, 1)],
        cases=[_compiler.TestCase("guided", 1e-6, [call, unguided])],
        text=prompt().section,
        guidance=_compiler.GuidanceSettings("zeros", 5, 4.0),
        **options,
    )
    return path
