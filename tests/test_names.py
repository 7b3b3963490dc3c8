"""Rules for the names in the source. import-linter holds the layers."""

import ast
from collections import defaultdict
from pathlib import Path

import widemargin
from widemargin import costs

PACKAGE = Path(widemargin.__file__).parent


def nodes_of(kind):
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, kind):
                yield path.relative_to(PACKAGE).as_posix(), node


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path, node in nodes_of(ast.ClassDef):
        homes[node.name.lstrip("_")].append(path)
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_every_figure_of_the_cost_model_is_used():
    used = {node.attr for _, node in nodes_of(ast.Attribute) if getattr(node.value, "id", None) == "costs"}
    assert used == set(filter(str.isupper, vars(costs)))
