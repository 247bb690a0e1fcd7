import ast
import re
import subprocess
import sys
from collections import Counter

import pytest

from neurovasc.resources import PACKAGE, ROOT

LAYERS = [
    "errors settings resources progress provenance parallel image",
    "io tables manifest metrics stats registration",
    "vessels icac simulate",
    "book cohort methods report annotate pretrained",
    "cli __main__ __init__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def test_imports_point_one_way():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("neurovasc."):
                other = node.module.split(".")[1]
                between_methods = LEVEL[own] == LEVEL[other] == 2 and own != other
                if LEVEL[other] > LEVEL[own] or between_methods:
                    wrong.append(f"{path.relative_to(PACKAGE)} imports {node.module}")
    assert wrong == []


def test_no_folder_hides_its_parts():
    folders = Counter(
        path.parent for top in (PACKAGE, ROOT / "tests") for path in top.rglob("*.py")
    )
    assert [str(folder) for folder, count in folders.items() if count > 15] == []


def test_nothing_branches_on_the_name_of_a_method():
    pattern = re.compile(r"[=!]= \"(icac|vessels)\"|\"(icac|vessels)\"(:| in )")
    texts = {path: path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")}
    assert [name for name, text in texts.items() if pattern.search(text)] == []


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("__init__", "numpy pandas"),
        ("cli", "numpy pandas"),
        ("cohort", "tensorflow keras sklearn matplotlib distributed"),
    ],
)
def test_heavy_libraries_load_late(module, heavy):
    code = f"import sys, neurovasc.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(heavy.split()) & set(loaded)
