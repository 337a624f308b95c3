"""Generate the Python stubs from protos/. With --check, fail if the committed ones are stale."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = Path("agent_reach/v1")
# Stubs demand a runtime at least as new as their generator, so the generator stays old.
GENERATOR = ("grpcio-tools==1.73.1", "mypy-protobuf==5.1.0", "protobuf==6.33.0")


def generate(into: Path) -> None:
    protos = sorted((ROOT / "protos" / PACKAGE).glob("*.proto"))
    services = [proto for proto in protos if "\nservice " in proto.read_text(encoding="utf-8")]
    protoc = [sys.executable, "-m", "uv", "run", "--quiet", "--isolated", "--no-project"]
    protoc += [f"--with={requirement}" for requirement in GENERATOR]
    protoc += ["python", "-m", "grpc_tools.protoc", f"-I{ROOT / 'protos'}"]
    for outputs, files in (
        ([f"--python_out={into}", f"--mypy_out=quiet:{into}"], protos),
        ([f"--grpc_python_out={into}", f"--mypy_grpc_out=quiet:{into}"], services),
    ):
        subprocess.run([*protoc, *outputs, *map(str, files)], check=True)


def stubs_in(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in (folder / PACKAGE).glob("*_pb2*")}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        fresh = stubs_in(Path(folder))
    committed = stubs_in(ROOT / "src")
    stale = sorted(name for name in fresh | committed if fresh.get(name) != committed.get(name))
    if stale and "--check" in sys.argv:
        sys.exit(f"Stale stubs: {', '.join(stale)}. Run `make protos`.")
    for name in stale:
        path = ROOT / "src" / PACKAGE / name
        if name in fresh:
            path.write_bytes(fresh[name])
        else:
            path.unlink()


if __name__ == "__main__":
    main()
