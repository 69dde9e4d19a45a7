"""What import-linter cannot see: names that are taken twice, and a package's cycles with its own modules."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

import grimp

from steadyhold_core import PACKAGES
from steadyhold_core.provenance import folder_of

FILES = [path for package in PACKAGES for path in folder_of(package).rglob("*.py")]


def taken_twice(names_and_paths):
    homes = defaultdict(list)
    for name, path in names_and_paths:
        homes[name].append(str(path))
    assert len(homes) > 100
    return {name: paths for name, paths in homes.items() if len(paths) > 1}


def test_no_two_files_share_a_name():
    assert not taken_twice((path.stem, path) for path in FILES if path.stem != "__init__")


def test_no_two_classes_share_a_name():
    nodes = ((node, path) for path in FILES for node in ast.parse(path.read_bytes()).body)
    assert not taken_twice((node.name, path) for node, path in nodes if isinstance(node, ast.ClassDef))


def test_no_module_is_in_a_cycle_of_imports_late_or_for_types():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    TopologicalSorter(
        {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    ).prepare()
