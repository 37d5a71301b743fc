"""The clock of a holder's deadline. On Linux it counts the time that the machine is suspended."""

import sys
import time

if sys.platform == "linux":

    def now() -> int:
        return time.clock_gettime_ns(time.CLOCK_BOOTTIME)

else:
    now = time.monotonic_ns
