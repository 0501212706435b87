import html
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import trueup
from tests.results import cccl, google, iree_compile, steady
from trueup.report import render
from trueup.report.document import visible
from trueup.report.markdown import LIMIT, marker

NAMES = [
    "a|b",
    "f<T>",
    "@name #1",
    "[x](http://y)",
    "\x1b[31mred",
    "`a` *b* _c_ ~d~",
    "a\\|b",
    "</table><!--",
    "&lt;\0",
]


def doubled(tmp_path, names, **options):
    sides = (google(tmp_path / str(level), dict.fromkeys(names, steady(level, 3))) for level in (1, 2))
    return trueup.compare(*sides, **options)


def test_names_stay_text_in_markdown(tmp_path):
    page = (
        MarkdownIt().enable(["table", "strikethrough"]).render(render(doubled(tmp_path, NAMES), "markdown"))
    )
    shown = {
        html.unescape(re.sub("</?code>", "", cell)) for cell in re.findall(r"<tr>\n<td>(.*?)</td>", page)
    }
    assert shown == set(map(visible, NAMES))
    assert "<code>@name</code>" in page


def test_names_stay_text_in_junit_and_the_terminal(tmp_path):
    result = doubled(tmp_path, NAMES)
    suite = ElementTree.fromstring(render(result, "junit").encode())[0]
    assert [case.get("name") for case in suite] == list(map(visible, NAMES))
    assert suite.get("failures") == str(len(NAMES)) == str(len(suite.findall("*/failure")))
    assert "\x1b" not in str(result)


@pytest.mark.parametrize(("rows", "length"), [(3, 5), (3000, 20), (60, 40_000)])
@pytest.mark.parametrize("full", [False, True])
def test_a_comment_always_fits_with_its_verdict_and_marker(tmp_path, rows, length, full):
    text = render(doubled(tmp_path, [f"{at}" + "é<" * length for at in range(rows)], full=full), "markdown")
    assert len(text.encode()) <= LIMIT
    assert f"FAILED: {rows:,} regressed" in text.splitlines()[0]
    assert marker("compare") in text
    assert ("Cut to fit" in text) == (rows > 3)


def test_junit_is_not_green_without_a_verdict(tmp_path):
    result = trueup.compare(google(tmp_path / "a", {"x": [1]}), google(tmp_path / "b", {"y": [1]}))
    assert ElementTree.fromstring(render(result, "junit").encode()).get("errors") == "1"


def test_top_keeps_the_largest_changes_and_every_removed_row(tmp_path):
    base = google(tmp_path / "a", {name: steady(1) for name in ["two", "four", "three", "gone1", "gone2"]})
    new = google(tmp_path / "b", {"two": steady(2), "four": steady(4), "three": steady(3)})
    text = str(trueup.compare(base, new, top=1))
    assert re.findall("two|three|four|gone.|2 more", text) == ["four", "2 more", "gone1", "gone2"]


def test_links_hold_the_series_id(tmp_path):
    text = render(doubled(tmp_path, ["a b&c"], link="https://example.org/s?{series}"), "markdown")
    assert "[a b&amp;c](https://example.org/s?a%20b%26c)" in text


def test_an_algorithm_has_a_table_with_its_axes(tmp_path):
    path = cccl(tmp_path / "a.db", {"T": "I32", "N": "16"})
    assert re.search(
        r"\nsum.base\n +T +N +base +base noise +new +new noise +difference +change",
        str(trueup.compare(path, path)),
    )


def test_the_full_report_has_all_metrics_together_and_the_statistics(tmp_path):
    text = str(
        trueup.compare(iree_compile(tmp_path / "a"), iree_compile(tmp_path / "b", size=1100), full=True)
    )
    assert re.search(r"model .*1,100 B \(vs. 1,000 B, \+10.00%\) +10 \(vs. 10", text)
    assert "new stddev" in str(doubled(tmp_path, ["x"], full=True))
