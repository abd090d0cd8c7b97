"""Checks the web example's page in Chromium, against a scripted model on loopback."""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, TypedDict

from playwright.sync_api import Browser, Page, expect, sync_playwright

PANCAKES: dict[str, Any] = json.loads((Path(__file__).parent.parent / "examples/streaming/pancakes.json").read_text())

BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# Records every state that the card passes through, so that no check depends on timing.
RECORD_FRAMES = """() => {
  const card = document.getElementById("card");
  const frame = (field) => [field.dataset.field, { state: field.dataset.state ?? "", text: field.textContent }];
  window.frames_seen = [];
  new MutationObserver(() => {
    window.frames_seen.push(Object.fromEntries([...card.querySelectorAll("[data-field]")].map(frame)));
  }).observe(card, { subtree: true, childList: true, attributes: true, characterData: true });
}"""

# Stops the page reading its stream once the card shows some text, so that the picture is the same each time.
STALL_AT = """(text) => new Promise((stalled) => {
  const read = ReadableStreamDefaultReader.prototype.read;
  ReadableStreamDefaultReader.prototype.read = function () {
    return document.getElementById("card").textContent.includes(text) ? new Promise(() => stalled()) : read.call(this);
  };
})"""


class Field(TypedDict):
    state: str
    text: str


@contextmanager
def filling(browser: Browser, server: Path, answer: Mapping[str, object]) -> Iterator[Page]:
    """A page on which the button has just been pressed, served by a model that prefers `answer`."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "answer.json")
        script.write_text(json.dumps(answer, ensure_ascii=False), encoding="utf-8")
        with subprocess.Popen([server, "--port", "0", "--script", script], stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout is not None
                address = process.stdout.readline().strip()
                assert address.startswith("http://127.0.0.1:"), f"the server printed {address!r}"
                with browser.new_page(viewport={"width": 1060, "height": 540}, color_scheme="light") as page:
                    crashes: list[str] = []
                    page.on("pageerror", lambda error: crashes.append(error.message))
                    page.goto(address)
                    expect(page.get_by_label("Describe a dish")).not_to_be_empty()
                    page.evaluate(RECORD_FRAMES)
                    page.get_by_role("button", name="Fill the card").click()
                    yield page
                    assert not crashes, crashes
            finally:
                process.terminate()


def expect_phase(page: Page, phase: str) -> None:
    expect(page.locator("body")).to_have_attribute("data-phase", phase)


def expect_card(page: Page, answer: Mapping[str, object]) -> None:
    expect_phase(page, "done")
    for name, value in answer.items():
        field = page.locator(f"[data-field={name}]")
        expect(field).to_have_attribute("data-state", "done")
        if isinstance(value, list):
            expect(field.locator("li")).to_have_text(value)
        else:
            expect(field).to_have_text("" if value is None else str(value))


def check_skeleton_growth_and_final_value(browser: Browser, server: Path) -> None:
    with filling(browser, server, PANCAKES) as page:
        expect_card(page, PANCAKES)
        recorded: list[dict[str, Field]] = page.evaluate("window.frames_seen")
    frames = [frame for frame in recorded if frame["title"]["state"]]
    assert frames[0] == {name: {"state": "pending", "text": ""} for name in PANCAKES}, frames[0]
    for before, after in pairwise(frames):
        for name, field in before.items():
            assert after[name]["text"].startswith(field["text"]), f"{name} shrank"
            assert field["state"] != "done" or after[name] == field, f"{name} changed after it was done"
    assert len({frame["summary"]["text"] for frame in frames}) > 5, "the summary did not grow by steps"
    assert {frame["minutes"]["text"] for frame in frames} == {"", "20"}, "an unfinished number was shown"


def check_markup_stays_text(browser: Browser, server: Path) -> None:
    answer = PANCAKES | {
        "title": "<script>document.title = 'run'</script>",
        "summary": "Crème <b>brûlée</b> &amp; 🍋\u2028done",
        "servings": None,
        "ingredients": ["<img src=x onerror=\"document.title = 'run'\">"],
        "steps": ["</li></ol><h1>data: x</h1>"],
    }
    with filling(browser, server, answer) as page:
        expect_card(page, answer)
        expect(page.locator("#card :is(script, b, img, h1)")).to_have_count(0)
        assert page.title() != "run"


def check_error_is_shown(browser: Browser, server: Path) -> None:
    with filling(browser, server, PANCAKES | {"summary": "Slow.", "minutes": 999_999}) as page:
        expect_phase(page, "failed")
        expect(page.get_by_role("alert")).to_contain_text("`minutes` was cut short")
        expect(page.locator("[data-field=title]")).to_have_text(PANCAKES["title"])


def check_stop_and_start_again(browser: Browser, server: Path) -> None:
    with filling(browser, server, PANCAKES) as page:
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_role("status")).to_have_text("Stopped")
        page.get_by_role("button", name="Fill the card").click()
        expect_card(page, PANCAKES)


def save_screenshot(browser: Browser, server: Path, file: Path) -> None:
    with filling(browser, server, PANCAKES) as page:
        page.evaluate(STALL_AT, "Zest of")
        page.screenshot(path=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", type=Path, help="the built web example")
    parser.add_argument("--screenshot", type=Path, help="where to save a picture of the page")
    args = parser.parse_args()
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS)
        for check in (
            check_skeleton_growth_and_final_value,
            check_markup_stays_text,
            check_error_is_shown,
            check_stop_and_start_again,
        ):
            check(browser, args.server)
            print(f"{check.__name__}: ok")
        if args.screenshot:
            save_screenshot(browser, args.server, args.screenshot)


if __name__ == "__main__":
    main()
