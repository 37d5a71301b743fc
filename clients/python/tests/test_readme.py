import re
from pathlib import Path

from cluster import PATIENCE, start_program


def test_the_examples_run_one_after_another():
    examples = re.findall("```python\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text(), re.DOTALL)
    output, errors = start_program("\n".join(examples)).communicate(timeout=PATIENCE)
    assert "only one of us" in output and errors == ""
