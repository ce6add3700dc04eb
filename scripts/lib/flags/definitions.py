"""What a program accepts, read from its source without running it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .wheels import Package


@dataclass
class Program:
    title: str
    # Each flag has its allowed values, or none if they are not written out in the source.
    flags: dict[str, set[str]] = field(default_factory=dict)
    deprecated: set[str] = field(default_factory=set)
    # The fields of its configuration classes, which JSON options and dotted flags name.
    keys: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)

    def wrapping(self, engine: "Program") -> "Program":
        """Dynamo's workers take their own flags, and pass the rest on to the engine."""
        return Program(
            f"{self.title} with {engine.title}",
            engine.flags | self.flags,
            (engine.deprecated - self.flags.keys()) | self.deprecated,
            engine.keys,
            engine.variables,
        )


def nodes(package: Package, paths: str) -> Iterator[ast.AST]:
    sources = [text for name, text in package.files.items() if re.search(paths, name)]
    if not sources:
        raise SystemExit(f"error: {package.name} {package.version} has no file like {paths}")
    for source in sources:
        yield from ast.walk(ast.parse(source))


def texts(node: ast.AST | None) -> list[str]:
    """The strings of a literal, or of a list that has nothing but literals."""
    items = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
    if not all(isinstance(item, ast.Constant) for item in items):
        return []
    return [item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)]


def keywords(call: ast.Call) -> dict[str | None, ast.expr]:
    return {keyword.arg: keyword.value for keyword in call.keywords}


def add_calls(program: Program, package: Package, paths: str) -> None:
    """Reads the calls of argparse, click and Dynamo's own helpers."""
    for call in (node for node in nodes(package, paths) if isinstance(node, ast.Call)):
        if not re.search(r"argument$|option$|_bool$", ast.unparse(call.func)):
            continue
        named = keywords(call)
        names = [text for node in [*call.args, named.get("flag_name")] for text in texts(node) if text.startswith("-")]
        program.flags |= {name: set(texts(named.get("choices"))) for name in names}
        is_marked = "deprecated" in named or "deprecated" in texts(named.get("status"))
        if is_marked or "Deprecated" in ast.unparse(named.get("action", call.func)):
            program.deprecated.update(names)
        for obsolete in texts(named.get("obsolete_flag")):
            program.flags[obsolete] = set()
            program.deprecated.add(obsolete)


def fields(package: Package, paths: str) -> Iterator[tuple[str, ast.expr]]:
    """The name and the annotation of each field of each class."""
    for node in nodes(package, paths):
        for member in node.body if isinstance(node, ast.ClassDef) else []:
            if isinstance(member, ast.AnnAssign) and isinstance(member.target, ast.Name):
                yield member.target.id, member.annotation


def add_fields(program: Program, package: Package, paths: str) -> None:
    """Reads classes whose every field becomes a flag."""
    for name, annotation in fields(package, paths):
        names = ["--" + name.replace("_", "-")]
        choices: set[str] = set()
        for node in ast.walk(annotation):
            if isinstance(node, ast.Subscript) and ast.unparse(node.value) == "Literal":
                choices.update(texts(node.slice))
            elif isinstance(node, ast.Call):
                named = keywords(node)
                names = [] if "no_cli" in named else (texts(named.get("cli_name")) or names)
                names += texts(named.get("aliases"))
                choices.update(texts(named.get("choices")))
        program.flags |= {flag: choices for flag in names}


def of_engine(package: Package, prefix: str, config_paths: str) -> Program:
    variables = {name for text in package.files.values() for name in re.findall(rf"\b{prefix}_[A-Z0-9_]+", text)}
    keys = {name for name, _ in fields(package, config_paths)}
    return Program(f"{package.name} {package.version}", keys=keys, variables=variables)


def vllm(package: Package) -> Program:
    program = of_engine(package, "VLLM", r"^vllm/config/")
    add_fields(program, package, r"^vllm/entrypoints/.*cli_args\.py$")
    add_calls(program, package, r"^vllm/(engine/arg_utils|entrypoints/.*cli_args)\.py$")
    # Each of its switches has a negation. Which flags are switches is not read, so all get one.
    program.flags |= {"--no-" + flag.removeprefix("--"): set() for flag in program.flags}
    return program


def sglang(package: Package) -> Program:
    program = of_engine(package, "SGLANG", r"^sglang/srt/arg_groups/fields/")
    add_fields(program, package, r"^sglang/srt/arg_groups/fields/")
    add_calls(program, package, r"^sglang/srt/server_args\.py$")
    for node in nodes(package, r"^sglang/srt/server_args\.py$"):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "REMOVED_FLAGS":
            for flag in ast.literal_eval(node.value):
                program.flags.pop(flag, None)
    return program


def trtllm(package: Package) -> Program:
    program = of_engine(package, "TLLM", r"^tensorrt_llm/llmapi/llm_args\.py$")
    add_calls(program, package, r"^tensorrt_llm/commands/serve(_cli/\w+)?\.py$")
    return program


def dynamo(package: Package, component: str) -> Program:
    program = Program(f"dynamo.{component} {package.version}")
    add_calls(program, package, rf"^dynamo/({component}/\w*args|common/configuration/groups/\w+)\.py$")
    return program
