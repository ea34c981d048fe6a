"""One word has one meaning."""

import ast
from collections import Counter

from catalogue import source_nodes


def test_no_class_name_is_defined_twice():
    names = Counter(node.name for node in source_nodes() if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1] == []
