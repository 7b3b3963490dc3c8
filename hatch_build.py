"""Writes the shared docstring entries into a wheel's source, since editors read source and run no decorator."""

import ast
import inspect
import runpy
import tempfile
import textwrap
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCE = Path(__file__).parent / "src"
# Run by its path, since the package's dependencies are not installed during a build.
_DOCSTRINGS = runpy.run_path(str(SOURCE / "widemargin" / "docstrings.py"))


def _defaults(node: ast.ClassDef | ast.FunctionDef, module: ast.Module) -> dict[str, Any]:
    """What `inspect.signature` would say. A class's `__init__` is its own, or its first base's in this module."""
    if isinstance(node, ast.ClassDef):
        named = {getattr(child, "name", None): child for child in [*module.body, *node.body]}
        return _defaults(named.get("__init__") or named[ast.unparse(node.bases[0])], module)  # type: ignore[arg-type]
    arguments = node.args
    required = [None] * (len(arguments.args) - len(arguments.defaults))
    values = [*required, *arguments.defaults, *arguments.kw_defaults]
    return {
        argument.arg: inspect.Parameter.empty if value is None else ast.literal_eval(value)
        for argument, value in zip([*arguments.args, *arguments.kwonlyargs], values, strict=True)
        if argument.arg != "self"
    }


def _replace(lines: list[str], node: ast.stmt | ast.expr, text: str) -> None:
    first = lines[node.lineno - 1]
    lines[node.lineno - 1 : node.end_lineno] = [textwrap.indent(text, first.removesuffix(first.lstrip()))]


def with_whole_docstrings(source: str) -> str:
    """A module's source, in which each docstring under `@documented` is as that decorator will make it."""
    module, lines = ast.parse(source), source.split("\n")
    nodes = [node for node in ast.walk(module) if isinstance(node, ast.ClassDef | ast.FunctionDef)]
    # From the end, so that the line numbers of the others stay true.
    for node in sorted(nodes, key=lambda node: -node.lineno):
        match node.decorator_list:
            case [*_, ast.Call(func=ast.Name(id="documented"), args=names) as call]:
                shared = map(ast.literal_eval, names)
                text = _DOCSTRINGS["compose"](ast.get_docstring(node), _defaults(node, module), shared)
                _replace(lines, node.body[0], '"""' + text.replace("\\", "\\\\") + '"""')
                _replace(lines, call, "@documented()")
    return "\n".join(lines)


class DocstringHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        if version == "editable":
            return
        for path in SOURCE.rglob("*.py"):
            source, name = path.read_text("utf-8"), path.relative_to(SOURCE).as_posix()
            if (whole := with_whole_docstrings(source)) != source:
                copy = Path(self._folder.name, name.replace("/", "."))
                copy.write_bytes(whole.encode())
                build_data["force_include"][str(copy)] = name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
