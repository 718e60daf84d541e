"""Run Python in a process of its own, under a limit on memory or on the size of a file."""

import subprocess
import sys

import pytest

_MEMORY_CAP = """
import resource
with open("/proc/self/status") as status:
    used = next(int(line.split()[1]) for line in status if line.startswith("VmData")) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + {spare}, used + {spare}))
"""
_FILE_CAP = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))
"""


def with_spare_memory(mib, imports, code):
    """Run ``code`` with only this much memory beyond what ``imports`` take."""
    return _run(imports + _MEMORY_CAP.format(spare=mib * 2**20) + code)


def with_file_limit(size, imports, code):
    """Run ``code`` where no file can grow past ``size`` bytes, which fails writes as a full disk does."""
    return _run(imports + _FILE_CAP.format(size=size) + code)


def _run(program):
    if sys.platform != "linux":
        pytest.skip("resource limits are set the Linux way")
    return subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True, timeout=300)
