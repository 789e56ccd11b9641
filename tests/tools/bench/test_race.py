import time

import numpy as np
import pytest
from tools.bench import race

EXPECTED = np.zeros((4, 2), np.float32)
SPREADS = np.array([1, 100], np.float32)


def runner(predict):
    return race.Runner("peer", "stock", 1, predict)


def test_an_error_is_measured_in_units_of_each_joints_spread():
    answer = EXPECTED + np.array([0, 0.001], np.float32)
    assert race.check(runner(lambda: answer), EXPECTED, SPREADS, 2e-5) == pytest.approx(1e-5)


@pytest.mark.parametrize(
    ("answer", "message"),
    [(EXPECTED + 0.001, "got 0.001"), (EXPECTED + np.nan, "got nan"), (EXPECTED[:1], "shape")],
)
def test_a_wrong_answer_is_refused_by_name(answer, message):
    with pytest.raises(race.BenchError, match=rf"peer \(stock\).*{message}"):
        race.check(runner(lambda: answer), EXPECTED, SPREADS, 2e-5)


def test_turns_interleave_and_rotate():
    turns = []
    times = race.race([runner(lambda name=name: turns.append(name)) for name in "abc"], rounds=2)
    assert "".join(turns) == "abcbca"
    assert [len(own) for own in times] == [2, 2, 2]


def test_a_turn_waits_until_the_process_has_stopped_using_the_processor(monkeypatch):
    # Before and after each of three windows, of which the last is idle.
    readings = [0.0, 0.02, 0.02, 0.03, 0.03, 0.03]
    monkeypatch.setattr(time, "process_time", lambda: readings.pop(0))
    unread = []
    race.race([runner(lambda: unread.append(len(readings)))], rounds=1)
    assert unread == [0]
