"""The Dockerfile's own install and start commands, in a folder instead of a container."""

import json
import shlex
import shutil
import subprocess
import sys

from tests.harness.plane import ROOT
from tests.harness.servers import ExtenderProcess


def instructions(name):
    lines = (line.partition(" ") for line in (ROOT / "Dockerfile").read_text().splitlines())
    return [rest for word, _, rest in lines if word == name and not rest.startswith("--from")]


def test_the_installed_command_serves_the_demo_without_the_sources(tmp_path):
    sources, venv = tmp_path / "src", tmp_path / "venv"
    sources.mkdir()
    copied = {name for copy in instructions("COPY") for name in copy.split()[:-1]}
    assert {f"!{name}" for name in copied} <= set((ROOT / ".dockerignore").read_text().split())
    for name in copied:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, sources / name)
    for run in instructions("RUN"):
        program, *arguments = shlex.split(run.replace("/opt/venv", shlex.quote(str(venv))))
        program = sys.executable if program == "python" else program
        subprocess.run([program, *arguments], cwd=sources, check=True)
    shutil.rmtree(sources)

    (entrypoint,) = map(json.loads, instructions("ENTRYPOINT"))
    options = {"command": entrypoint, "cwd": tmp_path, "env": {"PATH": str(venv / "bin")}}
    with ExtenderProcess(tmp_path, "--demo", **options).wait_ready() as extender:
        args = json.loads((ROOT / "examples/local-volume.json").read_text())
        assert extender.post("filter", args).json()["NodeNames"] == ["node-2"]
