"""Prints each flag that its engine would refuse, and exits with 1 if there is one."""

import argparse
from collections import Counter
from pathlib import Path

from . import definitions, uses, wheels
from .definitions import Program


def load_programs(cache: Path, trtllm_source: Path | None) -> dict[str, Program]:
    """Dynamo's workers are held against the engine releases that Dynamo pins, and the rest against the newest."""
    dynamo = wheels.download("ai-dynamo", cache)
    programs = {"dynamo.trtllm": definitions.dynamo(dynamo, "trtllm")}
    for name, read in [("vllm", definitions.vllm), ("sglang", definitions.sglang)]:
        programs[name] = read(wheels.download(name, cache))
        pinned = wheels.download(f"{name}=={dynamo.pinned_version(name)}", cache)
        programs[f"dynamo.{name}"] = definitions.dynamo(dynamo, name).wrapping(read(pinned))
    if trtllm_source:
        programs["trtllm"] = definitions.trtllm(wheels.from_disk("tensorrt_llm", trtllm_source))
        programs["dynamo.trtllm"].keys = programs["trtllm"].keys
    return programs


def fault(use: uses.Use, program: Program) -> str | None:
    if use.kind != "flag":
        known = program.keys if use.kind == "key" else program.variables
        return None if use.name in known else f"has no {use.kind} {use.name}"
    if use.name not in program.flags:
        return f"has no flag {use.name}"
    if use.name in program.deprecated:
        return f"has deprecated {use.name}"
    choices = program.flags[use.name]
    # A value in capitals is a placeholder.
    if choices and use.value and not use.value.isupper() and use.value not in choices:
        return f"takes no {use.value} for {use.name}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-flags", description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="where the wheels are kept")
    parser.add_argument("--trtllm", type=Path, help="a wheel or a checkout of TensorRT-LLM, which PyPI lacks")
    options = parser.parse_args()
    programs = load_programs(options.cache, options.trtllm)

    checked: Counter[str] = Counter()
    unchecked: set[str] = set()
    faults = 0
    for use in sorted({*uses.in_plan(), *uses.in_advice(), *uses.in_capture_guide()}):
        program = programs.get(use.program)
        if program is None or (use.kind == "key" and not program.keys):
            unchecked.add(use.name)
            continue
        checked[program.title] += 1
        if problem := fault(use, program):
            faults += 1
            print(f"{use.place}: {program.title} {problem}")
    for title, count in sorted(checked.items()):
        print(f"Checked {count} uses against {title}.")
    if unchecked:
        print(f"Not checked without --trtllm: {', '.join(sorted(unchecked))}")
    return 1 if faults else 0


if __name__ == "__main__":
    raise SystemExit(main())
