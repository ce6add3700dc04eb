"""The Python source of a package, from its wheel on PyPI."""

import re
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from email.parser import Parser
from pathlib import Path

# Engines publish wheels for Linux only, and pip takes none newer than the tags that it is given.
PLATFORMS = [f"manylinux_2_{minor}_x86_64" for minor in range(17, 40)] + ["manylinux1_x86_64", "manylinux2014_x86_64"]


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    files: dict[str, str]
    requirements: list[str]

    def pinned_version(self, name: str) -> str:
        """The exact version of another package that this one asks for."""
        for requirement in self.requirements:
            if match := re.match(rf"{name}(\[.*\])?==([\w.]+)", requirement):
                return match[2]
        raise SystemExit(f"error: {self.name} {self.version} does not pin {name}")


def download(requirement: str, cache: Path) -> Package:
    """Fetches the newest wheel that meets the requirement, unless the cache has it already."""
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--python-version=3.12"]
    command += [f"--platform={platform}" for platform in PLATFORMS] + ["--dest", str(cache), requirement]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    saved = re.search(r"(?:Saved|already downloaded) (.+\.whl)", result.stdout)
    if result.returncode != 0 or not saved:
        raise SystemExit(f"error: pip could not download {requirement}:\n{result.stderr}")
    return from_wheel(cache / Path(saved[1]).name)


def from_wheel(path: Path) -> Package:
    with zipfile.ZipFile(path) as wheel:
        names = wheel.namelist()
        files = {name: wheel.read(name).decode(errors="replace") for name in names if name.endswith(".py")}
        metadata_name = next(name for name in names if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
        metadata = Parser().parsestr(wheel.read(metadata_name).decode())
    return Package(metadata["Name"], metadata["Version"], files, metadata.get_all("Requires-Dist", []))


def from_disk(name: str, source: Path) -> Package:
    """Reads a wheel, a checkout, or the folder that a wheel was installed into."""
    if zipfile.is_zipfile(source):
        return from_wheel(source)
    paths = (source / name).rglob("*.py")
    files = {path.relative_to(source).as_posix(): path.read_text(errors="replace") for path in paths}
    if not files:
        raise SystemExit(f"error: {source} is no wheel, and has no Python files under {name}/")
    return Package(name, f"in {source}", files, [])
