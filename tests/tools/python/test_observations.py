"""Which observations a policy takes, and what it says of the rest."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import actuon
from tests.tools.python.observations import CAMERA, STATE, observe, play

IMAGE, JOINTS = observe()[CAMERA], observe()[STATE]
NAMES = f"the policy takes (?=.*'{STATE}')(?=.*'{CAMERA}')"


def with_image(image):
    return {STATE: JOINTS, CAMERA: image}


def with_state(state):
    return {STATE: state, CAMERA: IMAGE}


REFUSED = {
    "not a mapping": ([JOINTS, IMAGE], "observation: expected a mapping of arrays, got list"),
    "missing": ({STATE: JOINTS}, f"missing input '{CAMERA}'; {NAMES}"),
    "misnamed": ({STATE: JOINTS, "top": IMAGE}, f"unknown input 'top', missing .*; {NAMES}"),
    "extra": ({**observe(), "wrist": IMAGE}, f"unknown input 'wrist'; {NAMES}"),
    "float image": (with_image(IMAGE / np.float32(255)), f"{CAMERA}: expected uint8, got float32"),
    "signed image": (with_image(IMAGE.view(np.int8)), "expected uint8, got int8"),
    "CHW image": (with_image(IMAGE.transpose(2, 0, 1)), r"channels\), got \(3, 64, 64\)"),
    "small image": (with_image(IMAGE[:32]), r"shape \(64, 64, 3\) .* got \(32, 64, 3\)"),
    "no image": (with_image(None), f"{CAMERA}: .* got NoneType"),
    "NaN": (with_state(np.float32([0, np.nan, 0])), f"{STATE}.*nan"),
    "infinity": (with_state(np.float32([0, 0, -np.inf])), f"{STATE}.*inf"),
    "float64": (with_state(JOINTS.astype(np.float64)), f"{STATE}: expected float32, got float64"),
    "integers": (with_state(np.int32([1, 2, 3])), "expected float32, got int32"),
    "short state": (with_state(JOINTS[:2]), r"expected shape \(3,\), got \(2,\)"),
    "batch": (with_state(JOINTS[None]), r"expected shape \(3,\), got \(1, 3\)"),
    "list": (with_state(JOINTS.tolist()), "numpy.ndarray of float32, got list"),
    "masked": (with_state(np.ma.array(JOINTS, mask=[0, 1, 0])), "got numpy.ma.*MaskedArray"),
    "byte order": (with_state(JOINTS.astype(JOINTS.dtype.newbyteorder())), "foreign byte order"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_wrong_observation_is_named_and_changes_nothing(demo_policy, case):
    observation, message = REFUSED[case]
    ticks = range(demo_policy.actions_per_chunk + 2)
    expected = play(demo_policy, ticks)
    demo_policy.reset()
    for tick in ticks:
        for call in (demo_policy.step, demo_policy.predict_chunk):
            with pytest.raises(actuon.Error, match=message):
                call(observation)
        assert_array_equal(demo_policy.step(observe(tick)), expected[tick])


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1)


def backwards(array, axis):
    return np.flip(np.flip(array, axis).copy(), axis)


ACCEPTED = {
    "another order": {CAMERA: IMAGE, STATE: JOINTS},
    "read-only": {STATE: read_only(JOINTS), CAMERA: read_only(IMAGE)},
    "padded rows": with_image(np.pad(IMAGE, [(1, 1), (2, 5), (0, 0)])[1:-1, 2:-5]),
    "padded pixels": with_image(np.pad(IMAGE, [(0, 0), (0, 0), (0, 1)])[..., :3]),
    "bottom-up rows": with_image(backwards(IMAGE, 0)),
    "a view of BGR": with_image(backwards(IMAGE, 2)),
    "column-major": with_image(np.asfortranarray(IMAGE)),
    "strided state": with_state(np.repeat(JOINTS, 2)[::2]),
    "reversed state": with_state(backwards(JOINTS, 0)),
    "unaligned state": with_state(unaligned(JOINTS)),
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_the_layout_in_memory_changes_no_bit(demo_policy, case):
    expected = demo_policy.predict_chunk(observe())
    # A policy that ignored an input would pass the comparison below.
    for other in (with_image(IMAGE[::-1]), with_state(JOINTS[::-1])):
        assert not np.array_equal(demo_policy.predict_chunk(other), expected)
    assert_array_equal(demo_policy.predict_chunk(ACCEPTED[case]), expected)


def test_a_broadcast_row_is_not_mistaken_for_an_unpadded_image(demo_policy):
    image = np.broadcast_to(IMAGE[:1], IMAGE.shape)
    expected = demo_policy.predict_chunk(with_image(image.copy()))
    assert_array_equal(demo_policy.predict_chunk(with_image(image)), expected)
