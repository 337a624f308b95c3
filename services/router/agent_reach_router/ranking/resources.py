"""The word lists and weights that ship in `data/`."""

from importlib.resources import files


def data_text(name: str) -> str:
    return (files("agent_reach_router") / "data" / name).read_text(encoding="utf-8")


def data_lines(name: str) -> list[str]:
    """Without blank lines and comments."""
    return [line for line in data_text(name).splitlines() if line and not line.startswith("#")]
