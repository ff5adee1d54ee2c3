"""Runs a command in the project's own environment, and builds that environment first if need be.

    python3 scripts/run.py contrasort cluster examples/tickets.csv --out out/tickets
    python3 scripts/run.py pytest

The environment is `.venv` in the checkout, or the folder that `CONTRASORT_VENV` names. Versions come from
`requirements.lock`. `CONTRASORT_EXTRAS` lists further extras to install, separated by commas.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HOME = Path(os.environ.get("CONTRASORT_VENV") or ROOT / ".venv").resolve()
PROGRAMS = HOME / ("Scripts" if os.name == "nt" else "bin")
LOCK = ROOT / "requirements.lock"


def install(extras: "set[str]") -> None:
    """Install the project with `extras`, unless the same files and extras were installed before."""
    stamp = HOME / "contrasort-installed.json"
    digest = hashlib.sha256(
        LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    ).hexdigest()
    before = json.loads(stamp.read_text()) if stamp.exists() else {"digest": None, "extras": []}
    if before["digest"] == digest and extras <= set(before["extras"]):
        return
    wanted = sorted(extras | set(before["extras"]))
    print(f"Installing contrasort in {HOME}. This takes a few minutes, once.", file=sys.stderr)
    python = shutil.which("python", path=PROGRAMS)
    if python is None or not stamp.exists():
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
    target = f".[{','.join(wanted)}]" if wanted else "."
    command = [str(PROGRAMS / "python"), "-m", "pip", "install", "--quiet", "-c", LOCK.name, "-e", target]
    if subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode:
        sys.exit(
            "Error: The installation failed, as pip says above. Check the connection, and run this again. "
            "Intel Macs, macOS 13 and Python 3.15 are not supported: see docs/platforms.md."
        )
    stamp.write_text(json.dumps({"digest": digest, "extras": wanted}))


def main(command: "list[str]") -> int:
    if not command or command[0] in ("-h", "--help"):
        print(__doc__)
        return 0 if command else 2
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"Error: contrasort needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    extras = set(filter(None, os.environ.get("CONTRASORT_EXTRAS", "").split(",")))
    extras |= {
        extra for word, extra in (("pytest", "test"), ("benchmarks", "benchmarks")) if word in command[:3]
    }
    install(extras)
    path = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"
    program = shutil.which(command[0], path=path)
    if program is None:
        sys.exit(f"Error: There is no program named {command[0]}. Try `contrasort` or `pytest`.")
    environment = {**os.environ, "PATH": path, "VIRTUAL_ENV": str(HOME)}
    if os.name != "nt":
        os.execve(program, command, environment)
    return subprocess.run([program, *command[1:]], env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
