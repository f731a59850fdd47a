import re
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs/python.md"


def test_the_examples_of_the_manual_run(run_script):
    text = PAGE.read_text().split("## PyTorch")[0]
    examples = re.findall(r"```python\n(.*?)```", text, flags=re.S)
    output = run_script("".join(examples) + "pinned[:] = 2\nprint(pinned.sum(), scrape)")
    assert "2048.0" in output and 'gpu="0"' in output
