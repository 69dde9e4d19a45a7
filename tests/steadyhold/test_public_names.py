import ast
from pathlib import Path

import steadyhold as sh


def test_type_checkers_see_the_names_that_load():
    tree = ast.parse(Path(sh.__file__).read_text("utf-8"))
    (typed,) = (node.body for node in tree.body if isinstance(node, ast.If))
    homes = {alias.name: line.module for line in typed for alias in line.names}
    assert homes == sh._HOMES
