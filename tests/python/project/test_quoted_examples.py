"""Code that these pages quote is, line for line, that of a tested example."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


def unindented(code):
    """Without what a page adds to make an excerpt compile by itself."""
    lines = code.replace("samebits::", "").splitlines()
    return "".join(f"\n{line.strip()}" for line in lines if line and "#include" not in line) + "\n"


@pytest.mark.parametrize(
    ("page", "language", "suffix"), [("tutorial.md", "cuda", "cu"), ("atomics.md", "python", "py")]
)
def test_each_snippet_is_from_an_example(page, language, suffix):
    examples = [unindented(path.read_text()) for path in ROOT.glob(f"examples/*/*.{suffix}")]
    snippets = re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert snippets
    assert [code for code in snippets if not any(unindented(code) in example for example in examples)] == []
