"""Services as real processes, to be killed and frozen."""

import os
import subprocess

from tests.support.commands import FOLKMOOT


class Service:
    def __init__(self, names, log, env):
        self.names, self.log, self._env = names.split(), log, env
        self.start()

    def start(self):
        own = ("FOLKMOOT_", "OPENAI_", "OTEL_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        with self.log.open("ab") as output:
            self._said_before = output.tell()
            self.process = subprocess.Popen(
                [FOLKMOOT, "serve", *self.names],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self.log.parent,
                env=env | self._env | {"XDG_CONFIG_HOME": str(self.log.parent)},
            )

    @property
    def ready(self):
        said = self.log.read_bytes()[self._said_before :].decode(errors="replace")
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.names} stopped by itself:\n{said[-2000:]}")
        return "Serving" in said

    def kill(self):
        self.process.kill()
        self.process.wait()
