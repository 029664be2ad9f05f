"""Which PyTorch an image gets. The real pip chooses among empty wheels, in indexes on disk."""

import os
import subprocess
import venv
import zipfile
from pathlib import Path

import pytest

from tests.deploy.processes import BIN, REPOSITORY

# As in PyTorch's own, a build's index has other versions and copies of its dependencies.
INDEXES = {
    "default": ["torch-2.13.0", "helper-1"],
    "cpu": ["torch-2.13.0+cpu", "helper-2"],
    "cu126": ["torch-2.13.0+cu126", "torch-2.14.0+cu126", "helper-2"],
}


def write_index(folder, wheels):
    for wheel in wheels:
        name, version = wheel.split("-")
        (project := folder / name).mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(project / f"{wheel}-py3-none-any.whl", "w") as file:
            needs = "Requires-Dist: helper\n" * (name == "torch")
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
            file.writestr(f"{wheel}.dist-info/METADATA", metadata)
            file.writestr(f"{wheel}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            file.writestr(f"{wheel}.dist-info/RECORD", "")
        links = (f'<a href="{each.name}">.</a>' for each in project.glob("*.whl"))
        (project / "index.html").write_text("<!DOCTYPE html>" + "".join(links))


def install(device, index):
    """What the script said, and what it installed or None if it failed."""
    for name, wheels in INDEXES.items():
        write_index(Path(name), wheels)
    venv.create("image")
    Path("constraints.txt").write_text("torch==2.13.0\n")
    variables = {
        "PATH": f"{BIN}{os.pathsep}{os.defpath}",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_INDEX_URL": Path("default").absolute().as_uri(),
        "PIP_PYTHON": "image",
        "DEVICE": device,
        "TORCH_INDEX": index and Path(index).absolute().as_uri(),
    }
    command = ["sh", REPOSITORY / "docker" / "install-torch.sh", "constraints.txt"]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    installed = {folder.stem for folder in Path("image").rglob("*.dist-info")}
    return done.stderr, None if done.returncode else installed


@pytest.mark.parametrize(
    ("device", "index", "build"),
    [
        ("cuda", "cu126", "+cu126"),
        pytest.param("cuda", "", "", marks=pytest.mark.deploy),
        pytest.param("cpu", "cpu", "+cpu", marks=pytest.mark.deploy),
        pytest.param("cpu", "", "", marks=pytest.mark.deploy),
    ],
)
def test_pytorch_alone_comes_from_its_index(device, index, build):
    said, installed = install(device, index)
    assert installed == {f"torch-2.13.0{build}", "helper-1"}, said


@pytest.mark.deploy
@pytest.mark.parametrize(("device", "index"), [("cuda", "cpu"), ("cpu", "cu126")])
def test_the_other_device_s_index_is_refused(device, index):
    said, installed = install(device, index)
    assert installed is None and f"DEVICE={device}" in said.splitlines()[-1]
