"""The flags, option keys and environment variables that Stallscope writes or recommends."""

import re
import shlex
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# A test keeps this snapshot complete: it fails if Plan can write a flag that is not in it.
PLAN_SNAPSHOT = Path("src/plan/tests/snapshots/stallscope__plan__tests__snapshots__launching_each_engine.snap")
ADVICE_FOLDER = Path("src/knowledge/data")
CAPTURE_FOLDER = Path("src/knowledge/capture")

LAUNCHERS = {
    "vllm serve": "vllm",
    "sglang serve": "sglang",
    "sglang.launch_server": "sglang",
    "trtllm-serve": "trtllm",
    "dynamo.vllm": "dynamo.vllm",
    "dynamo.sglang": "dynamo.sglang",
    "dynamo.trtllm": "dynamo.trtllm",
}
VARIABLE_PREFIXES = {"VLLM": "vllm", "SGLANG": "sglang", "TLLM": "trtllm"}


@dataclass(frozen=True, order=True)
class Use:
    place: str
    program: str
    kind: Literal["flag", "key", "variable"]
    name: str
    value: str = ""


def in_arguments(place: str, program: str, text: str) -> Iterator[Use]:
    for flag, dotted, value in re.findall(r"(?<![\w-])(--[a-z][\w-]*)((?:\.\w+)*)(?:[ =](\w[\w.-]*))?", text):
        yield Use(place, program, "flag", flag, "" if dotted else value)
        yield from (Use(place, program, "key", key) for key in dotted.split(".")[1:])
    for key in re.findall(r'"(\w+)"\s*:', text):
        yield Use(place, program, "key", key)


def in_command(place: str, command: str) -> Iterator[Use]:
    for launcher, program in LAUNCHERS.items():
        if launcher in command:
            yield from in_arguments(place, program, command.split(launcher, 1)[1])


def variables(place: str, text: str) -> Iterator[Use]:
    for prefix, program in VARIABLE_PREFIXES.items():
        yield from (Use(place, program, "variable", name) for name in re.findall(rf"\b{prefix}_[A-Z0-9_]+", text))


def in_plan() -> Iterator[Use]:
    """The YAML has the same arguments as the commands of Dynamo's workers, so only the commands are read."""
    for line in PLAN_SNAPSHOT.read_text().replace("\\\n", "").splitlines():
        if line.startswith("echo "):
            yield from in_arguments("Plan", "trtllm", shlex.split(line)[1])
        else:
            yield from in_command("Plan", line)


def in_advice() -> Iterator[Use]:
    """Rows for older releases are left out, and so are the older spellings that a row only recognises."""
    for path in sorted(ADVICE_FOLDER.glob("*advice.toml")):
        table = tomllib.loads(path.read_text())
        for rename in table.get("rename", []):
            yield from in_arguments(path.name, rename["engine"], rename["today"])
        for row in table.get("advice", []):
            program = row.get("engine")
            if program not in VARIABLE_PREFIXES.values() or "before" in row:
                continue
            place = f"{path.name}, {row['finding']}"
            yield from variables(place, row["text"])
            # A condition that is no flag names something that the engine's log shows.
            conditions = [name for name in [row.get("if_flag", "")] if name.startswith("--")]
            for name in [*re.findall(r"`([^`]+)`", row["text"]), row.get("flag", ""), *conditions]:
                if name.startswith(("--", "{", "'{")):
                    yield from in_arguments(place, program, name)
                elif keys := re.fullmatch(r"([a-z]+(?:_[a-z0-9]+)+(?:\.\w+)*)(: .+)?", name):
                    yield from (Use(place, program, "key", key) for key in keys[1].split("."))


def in_capture_guide() -> Iterator[Use]:
    for path in sorted(CAPTURE_FOLDER.glob("*.rs")):
        source = path.read_text().split("#[cfg(test)]")[0]
        yield from variables(path.name, source)
        for raw, escaped in re.findall(r'r#"(.*?)"#|"((?:[^"\\]|\\.)*)"', source, re.DOTALL):
            yield from in_command(f"capture/{path.name}", raw or escaped.replace('\\"', '"'))
