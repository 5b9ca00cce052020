"""The page of `npseq inspect` in headless Chromium, opened from a local file."""

import re
import shutil

import numpy as np
import pytest
from support.checkpoints import tiny_bert, tiny_gpt2
from support.pages import data_of, trained, unpack

from npseq import study, tasks

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x onerror=alert(1)><!-- &amp; ${x}"
TEXTS = {"english": f"Ada saw one good cat {MARKUP}", "chinese": f"我看见三只猫。{MARKUP}"}
SECTIONS = {
    ("classify", "cnn"): "phrases",
    ("classify", "bilstm"): "recurrent",
    ("classify", "bert"): "attention",
    ("tag", "bert"): "attention",
    ("tag", "bilstm"): "recurrent",
    ("lm", "lstm"): "recurrent",
    ("lm", "transformer"): "attention",
    ("translate", "attention"): "alignment attention recurrent",
    ("translate", "context-last"): "alignment recurrent",
    ("translate", "transformer"): "alignment attention",
}


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("no Chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page offline. Any error, dialog or further request fails the test."""
    context, file, troubles = browser.new_context(offline=True), tmp_path / "page.html", []

    def visit(html):
        file.write_text(html, "utf-8")
        tab = context.new_page()
        for event in ("pageerror", "console", "dialog"):
            tab.on(event, lambda trouble: troubles.append(trouble))
        tab.on("request", lambda r: r.url == file.as_uri() or troubles.append(r.url))
        tab.goto(file.as_uri())
        return tab

    yield visit
    context.close()
    assert troubles == []


def shades(tab, place):
    """Each token's colour as a number from −1 (orange) to 1 (blue)."""
    colours = tab.locator(f"{place} .token").evaluate_all(
        "tokens => tokens.map(token => token.style.backgroundColor)"
    )
    red, _, blue, alpha = np.array([re.findall(r"[\d.]+", c) for c in colours], float).T
    return np.sign(blue - red) * alpha / 0.7


def assert_coloured_by(tab, place, values):
    np.testing.assert_allclose(shades(tab, place), values / abs(values).max(), atol=0.01)


@pytest.mark.parametrize("language", TEXTS)
@pytest.mark.parametrize("tiny", [tiny_gpt2, tiny_bert])
def test_a_published_network_shows_its_heads(visit, tiny, language, tmp_path):
    model = tasks.load(tiny(tmp_path / "<img>", positions=128))
    tab = visit(study.inspect(model, TEXTS[language]).html)
    sections = tab.locator("section:visible").evaluate_all("all => all.map(s => s.id)")
    assert sections == ["answer", "mattered"] * (tiny is tiny_gpt2) + ["attention"]
    assert tab.locator("#attention canvas").count() == 4 and tab.locator("img").count() == 0
    assert not re.search("NaN|undefined|Infinity", tab.inner_text("main"))


@pytest.mark.parametrize("language", TEXTS)
@pytest.mark.parametrize(("task", "kind"), SECTIONS)
def test_each_task_shows_its_text_as_text_at_any_width(visit, task, kind, language):
    page = study.inspect(trained(task, kind), TEXTS[language])
    tab = visit(page.html)
    sections = tab.locator("section:visible").evaluate_all("all => all.map(s => s.id)")
    assert sections == ["answer", "mattered", *SECTIONS[task, kind].split()]
    written = "".join(tab.locator("#mattered .token").all_text_contents()).replace("␣", "")
    expected = MARKUP if kind == "bert" else TEXTS[language]  # the tiny one knows no Chinese
    assert expected.replace(" ", "").lower() in written.lower()
    assert tab.locator("img").count() == 0 and tab.locator("script").count() == 2
    assert tab.title() == f"npseq inspect: {TEXTS[language][:60].strip()}"

    # Choose each layer, gate, unit and head in turn, and point at the end of each text.
    tab.evaluate("""() => {
        for (let i = 0, inputs; i < (inputs = document.querySelectorAll("input")).length; i++) {
            inputs[i].click();
            for (const strip of document.querySelectorAll("[role=listbox]"))
                [...strip.querySelectorAll(".token")].at(-1).click();
        }
    }""")
    assert not re.search("NaN|undefined|Infinity", tab.inner_text("main"))
    for name in sections:
        assert tab.locator(f"#{name} .legend").count() or (task, name) == ("classify", "answer")
    for width in (1280, 360):
        tab.set_viewport_size({"width": width, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth") == width


def test_pointing_and_the_keyboard_show_what_a_token_attends_to(visit):
    page = study.inspect(trained("lm", "transformer"), "the cat sat.")
    tab, weights = visit(page.html), page.trace["weights", 1, 2][0]
    tab.get_by_text("layer 1 head 1").click()
    tab.keyboard.press("ArrowRight")
    tokens = tab.locator("#attention .queries .token")
    tokens.nth(5).hover()
    assert_coloured_by(tab, "#attention .queries", weights[5])

    tab.mouse.move(0, 0)
    for key in ("Tab", "Home", "ArrowRight", "ArrowRight", "ArrowRight"):
        tab.keyboard.press(key)
    assert_coloured_by(tab, "#attention .queries", weights[3])
    said = re.search(r"([\d.]+)%", tab.inner_text("#attention .queries .readout"))[1]
    assert float(said) == pytest.approx(100 * weights[3].max(), abs=0.1)
    tab.keyboard.press("Escape")
    assert_coloured_by(tab, "#attention .queries", weights[-2])


def test_any_unit_of_any_gate_colours_the_text(visit):
    page = study.inspect(trained("classify", "bilstm"), "the film was very good")
    tab = visit(page.html)
    tab.get_by_text("right to left").click()
    tab.select_option("#recurrent select", "11")
    assert_coloured_by(tab, "#recurrent .text", page.trace["a", 0, 1][:, 0, 11])
    tab.get_by_text("forget gate").click()
    tab.select_option("#recurrent select", "3")
    gate = page.trace["Gamma_f", 0, 1][:, 0, 3]
    np.testing.assert_allclose(
        shades(tab, "#recurrent .text") * np.ptp(gate) + gate.min(), gate, atol=0.005
    )
    tab.locator(".gradient .token").nth(5).hover()
    norm = float(tab.inner_text(".gradient .readout").split("= ")[1])
    assert norm == pytest.approx(np.linalg.norm(page.trace["da", 0, 1][5]), rel=0.05)


def test_choosing_a_tag_shows_its_alternatives_and_what_mattered_to_it(visit):
    page = study.inspect(trained("tag", "bilstm"), "Bo saw New York")
    tab = visit(page.html)
    assert tab.locator("#answer small").all_text_contents() == ["B-PER", "O", "B-LOC", "I-LOC"]
    for key in ("Tab", "Home", "ArrowRight", "ArrowRight"):
        tab.keyboard.press(key)
    assert tab.inner_text(".choice.chosen").startswith("B-LOC")
    assert_coloured_by(tab, "#mattered", unpack(data_of(page)["matteredToEach"])[2])


def test_it_follows_dark_mode(visit):
    tab, lightness = visit(study.inspect(trained("classify", "cnn"), "good").html), []
    for scheme in ("light", "dark"):
        tab.emulate_media(color_scheme=scheme)
        style = "s => [getComputedStyle(s).backgroundColor, getComputedStyle(s).color]"
        lightness += [
            int(c[4:].split(",")[0]) > 128 for c in tab.locator("#answer").evaluate(style)
        ]
    assert lightness == [True, False, False, True]


def test_in_a_notebook_the_frame_grows_to_fit(visit):
    page = study.inspect(trained("translate", "attention"), f"one two {MARKUP}")
    tab = visit(f"<!doctype html><meta charset=utf-8>{page._repr_html_()}")
    tab.wait_for_function("""() => {
        const frame = document.querySelector("iframe");
        return frame.offsetHeight >= frame.contentDocument.body.offsetHeight;
    }""")
    assert tab.frame_locator("iframe").locator("#alignment canvas").is_visible()
