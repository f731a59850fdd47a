import manual
import pytest

SCRIPTS = manual.scripts(with_torch=False)


@pytest.mark.parametrize("page", SCRIPTS)
def test_the_examples_of_the_manual_run(page, run_script):
    run_script(SCRIPTS[page])


def test_a_view_outlasts_its_pool_and_a_scrape_has_its_labels_as_the_manual_says(run_script):
    output = run_script(SCRIPTS["python.md"] + "pinned[:] = 2\nprint(pinned.sum(), scrape)")
    assert "2048.0" in output and 'gpu="0"' in output
