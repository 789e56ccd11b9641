"""LeRobot's Push-T, unchanged but for its log, whose path is in PUSHT_LOG."""

import os

from gym_pusht.envs import PushTEnv

from lerobot_robot_simulated import log


class LoggedPushT(PushTEnv):
    def reset(self, seed=None, options=None):
        self._episode = seed
        self._seen, info = super().reset(seed=seed, options=options)
        return self._seen, info

    def step(self, action):
        log.append(os.environ["PUSHT_LOG"], (self._episode, self._seen, action))
        self._seen, *outcome = super().step(action)
        return self._seen, *outcome
