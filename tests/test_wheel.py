import subprocess
import sys
import zipfile
from shutil import copy, copytree, ignore_patterns

from tests.support import ROOT


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    source = tmp_path / "source"
    copytree(ROOT / "fairtune", source / "fairtune", ignore=ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        copy(ROOT / name, source)
    wanted = {str(p.relative_to(source)) for p in source.glob("fairtune/**/*") if p.is_file()}
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "-w", tmp_path, source], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "fairtune/py.typed" in wanted
        assert wanted - set(wheel.namelist()) == set()
