"""Launches one kernel from three lines, and mostly from the second."""

import ctypes
import sys

library = ctypes.CDLL(sys.argv[1])
library.start()
library.launch_often(1)
library.launch_often(500_000)
library.launch_often(1)
