"""Runs Python where contrasort cannot be imported."""

import json
import os
import subprocess
import sys

_BLOCK = "import sys\nfor name in ('contrasort', 'torch_geometric', 'kornia'): sys.modules[name] = None\n"


def run_without_contrasort(code, folder, **environment):
    """Run `code` with an empty Hugging Face cache, and return the JSON on its last line of output."""
    variables = {**os.environ, "HF_HOME": str(folder / "empty-cache"), "HF_HUB_OFFLINE": "1", **environment}
    result = subprocess.run(
        [sys.executable, "-c", _BLOCK + code],
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])
