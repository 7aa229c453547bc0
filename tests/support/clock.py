import time

from daemon.model.clock import Clock


class ManualClock(Clock):
    """Stands still until a test moves it."""

    def __init__(self):
        self.wall = self.running = float(int(time.time()))
        self.resting = set()

    def now(self):
        return self.wall

    def steady(self):
        return self.running

    def align(self, shared_time):
        pass

    async def rest(self, signal, seconds=None):
        self.resting.add(signal)
        try:
            await signal.wait()
        finally:
            self.resting.discard(signal)

    def advance(self, seconds):
        self.running += seconds
        self.set_wall(self.wall + seconds)

    def set_wall(self, now):
        """As an administrator or NTP would: no time passes."""
        self.wall = now
        for signal in self.resting:
            signal.wake()
