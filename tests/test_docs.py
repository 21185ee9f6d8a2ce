"""Every Python example in the manual and the notebooks runs."""

import json
import re
import runpy
from pathlib import Path

import jax
import pytest

from docs import write_api

ROOT = Path(__file__).parent.parent


def code_of(page):
    if page.suffix == ".ipynb":
        cells = json.loads(page.read_text(encoding="utf-8"))["cells"]
        return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("notebooks/*.ipynb"))]
LONG_SWEEPS = ("README.md",)


@pytest.mark.filterwarnings("error::mlr_jax.FailedSeedsWarning")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.optimised] * (page.name in LONG_SWEEPS))
        for page in PAGES
        if code_of(page)
    ],
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLR_JAX_QUICK", "1")
    script = tmp_path / "example.py"
    script.write_text("\n".join(code_of(page)), encoding="utf-8")
    with jax.numpy_rank_promotion("allow"):
        assert "mlr" in runpy.run_path(str(script))


@pytest.mark.parametrize("page", [page for page in PAGES if page.suffix == ".md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)', page.read_text(encoding="utf-8"))
    for file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_api_reference_is_up_to_date():
    assert write_api.PAGE.read_text(encoding="utf-8") == write_api.reference(), "run make docs"
