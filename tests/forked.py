"""Processes for the command and for Dask's workers, forked from a server that has done the slow imports once."""

import multiprocessing
import os
import resource
import signal
import sys
from contextlib import contextmanager
from multiprocessing import forkserver
from multiprocessing.connection import Connection

import pytest

from weaklabel.cli import main

_CONTEXT = multiprocessing.get_context("forkserver")


def _start_server():
    _CONTEXT.set_forkserver_preload(
        ["pytest", "weaklabel.cli", "weaklabel._public", "weaklabel.stream.run", "distributed"]
    )
    forkserver.ensure_running()


@contextmanager
def dask_client(**workers):
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    _start_server()  # before Dask does, which would preload only itself
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        distributed.Client(host="127.0.0.1", dashboard_address=None, **workers) as client,
    ):
        yield client


class Forked:
    """As much of ``subprocess.Popen`` as the tests need, with a pipe for each standard stream."""

    def __init__(self, arguments, file_bytes=None, spare_mib=None):
        _start_server()
        (their_in, our_in), (our_out, their_out), (our_err, their_err) = os.pipe(), os.pipe(), os.pipe()
        theirs = [Connection(descriptor) for descriptor in (their_in, their_out, their_err)]
        self._process = _CONTEXT.Process(target=_run, args=(arguments, theirs, file_bytes, spare_mib))
        self._process.start()
        for end in theirs:
            end.close()
        self.stdin, self.stdout, self.stderr = os.fdopen(our_in, "wb", 0), *map(_reader, (our_out, our_err))

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join(300)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self._process.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
        self.wait()

    def close(self):
        self.kill()
        for pipe in (self.stdin, self.stdout, self.stderr):
            pipe.close()


def _reader(descriptor):
    return os.fdopen(descriptor, "rb", 0)


def _run(arguments, ends, file_bytes, spare_mib):
    for number, end in enumerate(ends):
        os.dup2(end.fileno(), number)
        end.close()
    sys.stdout, sys.stderr = os.fdopen(1, "w", closefd=False), os.fdopen(2, "w", 1, closefd=False)
    if file_bytes:  # writes then fail as they do on a full disk
        sys.dont_write_bytecode = True
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    if spare_mib:
        with open("/proc/self/status") as status:
            used = next(int(line.split()[1]) for line in status if line.startswith("VmData")) * 1024
        resource.setrlimit(resource.RLIMIT_DATA, (used + spare_mib * 2**20,) * 2)
    main(arguments)
