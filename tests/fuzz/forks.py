"""Starts each of LLVM's programs once, and forks it for every use. Loading takes longer than a small job."""

import os
import socket
import struct
import subprocess
import threading
from pathlib import Path

from hotpave.toolchain import clang, tools


class Forks:
    """Stands in for the module `subprocess` where hotpave starts its tools."""

    def __init__(self, folder):
        self.seconds = 0.0
        """Of CPU time in the tools."""
        self._library, self._servers, self._turn = folder / "forks.so", {}, threading.Lock()
        source = Path(__file__).with_name("forks.c")
        clang("-O1", "-w", "-shared", "-fPIC", "-fuse-ld=lld", source, "-o", self._library)
        self._streams = [os.fdopen(os.memfd_create(name), "r+b", 0) for name in ("in", "out", "err")]
        tools.subprocess, tools._TIED = self, ()

    def run(self, command, *, input, capture_output, cwd):
        with self._turn:
            stdin, stdout, stderr = self._streams
            for stream in self._streams:
                stream.truncate(stream.seek(0))
            os.pwrite(stdin.fileno(), input, 0)
            server = self._server(command[0])
            server.send(b"".join(os.fsencode(word) + b"\0" for word in (cwd or ".", *command)))
            status, microseconds = struct.unpack("ll", server.recv(16))
            self.seconds += microseconds / 1e6
            stdout.seek(0), stderr.seek(0)
            return subprocess.CompletedProcess(
                command, os.waitstatus_to_exitcode(status), stdout.read(), stderr.read()
            )

    def _server(self, program):
        """It ends when its socket closes."""
        if program not in self._servers:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            asked = {
                "LD_PRELOAD": str(self._library),
                "FUZZ_SOCKET": str(theirs.fileno()),
                "LD_BIND_NOW": "1",
            }
            streams = dict(zip(("stdin", "stdout", "stderr"), self._streams, strict=True))
            with theirs:
                process = subprocess.Popen(
                    [program], env=os.environ | asked, pass_fds=[theirs.fileno()], **streams
                )
            self._servers[program] = ours, process
        return self._servers[program][0]
