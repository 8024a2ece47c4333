"""The Java process, and the wire format that Driver.java describes."""

import atexit
import io
import os
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tests.weka_driver._fetch import jar

Field = int | str | np.ndarray

_INTEGER = struct.Struct(">i")
_NUMBER = ">f8"


class WekaError(RuntimeError):
    """Weka threw an exception, or its process ended."""


class Jvm:
    """One Java process, started on demand and kept, so that later requests run on warm code."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self.stop)

    def request(self, fields: Iterable[Field]) -> "Reply":
        """Send a command and its arguments, and wait for the results."""
        message = b"".join(map(_encode, fields))
        try:
            reply = Reply(self._exchange(message))
        except BaseException:
            self.stop()  # an abandoned reply would be taken for the next one
            raise
        if error := reply.text():
            raise WekaError(error)
        return reply

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None
            shutil.rmtree(self._home)

    def _exchange(self, message: bytes) -> bytes:
        self._process = process = self._process or self._start()
        assert process.stdin
        assert process.stdout
        try:
            process.stdin.write(_sized(message))
            process.stdin.flush()
            (size,) = _INTEGER.unpack(process.stdout.read(_INTEGER.size))
        except (BrokenPipeError, struct.error):
            log = (self._home / "log").read_text(errors="replace")
            raise WekaError(f"Java stopped:\n{log[-2000:]}") from None
        return process.stdout.read(size)

    def _start(self) -> subprocess.Popen[bytes]:
        command = [
            "java",
            *("--add-opens", "java.base/java.lang=ALL-UNNAMED"),
            *("--class-path", str(jar().with_name("*"))),
            "-XX:MaxRAMPercentage=50",
            "-XX:+UseSerialGC",  # one thread, like the peers it is timed against
            "-XX:+DisplayVMOutputToStderr",
            "-Xlog:disable",
            "-Djava.awt.headless=true",
            "-Dweka.packageManager.offline=true",
            str(Path(__file__).with_name("Driver.java")),
        ]
        self._home = Path(tempfile.mkdtemp(prefix="weka-"))
        with open(self._home / "log", "wb") as log:
            return subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"WEKA_HOME": str(self._home)},
            )


class Reply:
    """The fields of one reply, read in order."""

    def __init__(self, message: bytes) -> None:
        self._stream = io.BytesIO(message)

    def integer(self) -> int:
        return _INTEGER.unpack(self._stream.read(_INTEGER.size))[0]

    def text(self) -> str:
        return self._stream.read(self.integer()).decode()

    def numbers(self) -> np.ndarray:
        return np.frombuffer(self._stream.read(self.integer()), _NUMBER).astype(float)


def _encode(field: Field) -> bytes:
    if isinstance(field, int):
        return _INTEGER.pack(field)
    return _sized(field.encode() if isinstance(field, str) else field.astype(_NUMBER).tobytes())


def _sized(content: bytes) -> bytes:
    return _INTEGER.pack(len(content)) + content
