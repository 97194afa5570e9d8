"""What import-linter can't see."""

import re

from tests.helpers import ROOT


def test_no_lower_layer_names_the_app_in_a_string():
    files = [path for folder in ("core", "tools") for path in (ROOT / folder).rglob("*.py")]
    assert files
    assert [path for path in files if re.search(r"[\"']scoregraph\.app", path.read_text())] == []
