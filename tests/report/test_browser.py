"""The page in Chromium. Run these with `make browser`."""

import base64
import shutil

import numpy as np
import pytest

from imbtree import FoldBoostingClassifier, ImbTreeClassifier
from imbtree.report import make_report

pytestmark = [
    pytest.mark.browser,
    pytest.mark.filterwarnings("ignore::imbtree.model_selection.ValidationWarning"),
]
ODD_NAME = "</script><img src=x onerror=\"document.title='ran'\">"
COUNTS = "flagged", "caught", "missed", "false_alarms"


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver

    # Given the driver's path, Selenium neither downloads one nor reports its use.
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert None not in (program, driver), "install chromium and chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.add_argument("--headless")
    options.add_argument("--no-sandbox")  # which cannot start as root
    options.add_argument("--disable-dev-shm-usage")
    options.add_argument("--disable-background-networking")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def visit(browser, loans, tmp_path):
    def visit(**options):
        models = {ODD_NAME: ImbTreeClassifier(), "boosting": FoldBoostingClassifier()}
        made = make_report(*loans, models=models, n_folds=3, **options)
        made.save(tmp_path / "page.html")
        browser.get((tmp_path / "page.html").as_uri())
        return made

    return visit


def shown(browser):
    """The threshold and the counts, as a reader sees them."""
    read = "return arguments[0].map((id) => document.getElementById(id).innerText)"
    texts = browser.execute_script(read, ["threshold", *COUNTS])
    return [float(text.replace(",", "")) for text in texts]


@pytest.mark.parametrize("weights", [None, np.arange(1200) % 4], ids=["rows", "weights"])
def test_the_slider_counts_as_the_library_does(browser, visit, loans, weights):
    from selenium.webdriver import Keys
    from selenium.webdriver.support.select import Select

    made = visit(sample_weight=weights)
    rows = made.evaluation.held_out.rows
    is_bad, sizes = loans[1][rows] == "bad", 1 if weights is None else weights[rows]
    slider = browser.find_element("id", "step")
    for index, (name, result) in enumerate(made.evaluation.results.items()):
        Select(browser.find_element("id", "learner")).select_by_index(index)
        slider.send_keys(Keys.HOME)
        for step in made.counts[name][["threshold", *COUNTS]].to_numpy().tolist():
            threshold, *counts = shown(browser)
            assert [threshold, *counts] == step
            flags = result.probabilities[:, 0] >= threshold
            kinds = flags, flags & is_bad, ~flags & is_bad, flags & ~is_bad
            assert counts == [np.sum(kind * sizes) for kind in kinds]
            slider.send_keys(Keys.RIGHT)
        assert flags.all()


def test_the_page_loads_nothing_runs_no_name_and_prints(browser, visit):
    made = visit(title=ODD_NAME, objective="f1")
    best = max(made.evaluation.results.values(), key=lambda result: result.metrics["ap"])
    assert shown(browser)[1] == pytest.approx(best.confusion[:, 0].sum(), abs=10)
    assert browser.title == ODD_NAME
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []  # a blocked request would be logged
    widths = browser.execute_script("return [...document.images].map((x) => x.naturalWidth)")
    assert len(widths) == 4
    assert min(widths) > 100

    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    visible = [browser.find_element("id", name).is_displayed() for name in ("slider", "choices")]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert visible == [False, True]
    assert 2 <= base64.b64decode(browser.print_page()).count(b"/Type /Page\n") <= 5
