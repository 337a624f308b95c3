"""Child processes that end with the demo."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

_PATIENCE_S = 300  # a router may have a model to fetch
_STOP_S = 30
_ROOT = Path(__file__).parents[2]


class DemoError(Exception):
    """Something did not go as the demo says that it does."""


def environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Without the settings of any other mesh that this shell uses."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AGENT_REACH")}
    return kept | dict(variables)


class Processes(ExitStack):
    """Closing it stops them, the last one first."""

    def __init__(self, log_folder: Path) -> None:
        super().__init__()
        self._log_folder = log_folder
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def start(
        self,
        name: str,
        module_and_arguments: Sequence[str],
        variables: Mapping[str, str],
        *,
        on_screen: bool = False,
    ) -> int:
        """Return its process id."""
        with self._log_file(name).open("wb") as log:
            child = subprocess.Popen(
                [sys.executable, "-m", *module_and_arguments],
                env=environment(variables),
                cwd=_ROOT,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=None if on_screen else log,
                start_new_session=True,  # Ctrl-C comes here, so that they stop in order
            )
        self._children[name] = child
        self.callback(_stop, child)
        return child.pid

    def output(self, name: str) -> str:
        return self._log_file(name).read_text(encoding="utf-8", errors="replace")

    def check(self) -> None:
        for name, child in self._children.items():
            if child.poll() is not None:
                raise DemoError(f"The {name} process has stopped.\n{self.output(name)}")

    def wait_for(self, what: str, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while not condition():
            self.check()
            if time.monotonic() > deadline:
                raise DemoError(f"Gave up waiting for {what}.")
            time.sleep(0.05)

    def _log_file(self, name: str) -> Path:
        return self._log_folder / f"{name}.log"


def _stop(child: subprocess.Popen[bytes]) -> None:
    child.terminate()
    try:
        child.wait(_STOP_S)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()
