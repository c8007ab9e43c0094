"""Ends while a daemon thread is calling CUDA, and reuses the memory that Python has freed."""

import ctypes
import sys
import threading
import time
import types

library = ctypes.CDLL(sys.argv[1])


class Framework:
    def __del__(self, tear_down=library.tear_down):
        tear_down()


threading.Thread(target=library.work, daemon=True).start()
time.sleep(0.3)
sys.modules["framework"] = types.ModuleType("framework")
sys.modules["framework"].state = Framework()
