"""Makes a failing call from inside a package, which the first argument's folder holds."""

import ctypes
import sys

sys.path.insert(0, sys.argv[1])
import framework  # noqa: E402


def größe():
    ctypes.CDLL("nvcuda" if sys.platform == "win32" else "libcuda.so.1").cuInit(0)
    framework.allocate()


größe()
