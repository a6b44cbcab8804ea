"""Time, behind one seam."""

import time


class Clock:
    def monotonic(self) -> float:
        """For durations."""
        return time.monotonic()

    def wall(self) -> float:
        """For comparing with the API server's timestamps."""
        return time.time()
