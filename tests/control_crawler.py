"""Discover a page's controls in the DOM, operate each one, and check what must hold for any control.

A new control is covered without a change here. random_walk.py checks the meaning of specific actions.
"""

import json
import random
import re
import shlex
from typing import NamedTuple

from click.testing import CliRunner
from random_walk import READ_HISTORY, View, read_cards

from benchmarks.browser_tools import wait_until_idle
from cbir_ui import cli

MAIN, POPOVER = "[data-testid=stMain]", "[data-testid=stPopoverBody]"
SELECTORS = {
    "radio_group": "[role=radiogroup]",
    "toggle": "input[type=checkbox]",
    "slider": "input[type=range]",
    "menu": "input[role=combobox]",
    "number_input": "[data-testid=stNumberInput] input",
    "text_input": "[data-testid=stTextInput] input",
    "button": "[data-testid=stButton] button:enabled",
    "popover": "[data-testid=stPopoverButton]",
    "gallery": ".cbir-gallery:has(button)",
    "cell_grid": "[data-cell-grid]",
    "region": ".cbir-region",
    "painter": ".cbir-painter",
    "legend": "[aria-label=Categories]",
    "map": "canvas[role=application]",
}
EXCLUDED_LABELS = re.compile(
    r"Lesson|Step|★.*|Back|Next(: .*)?|Projector|Choose|Upload"  # navigation and dialogs: see random_walk.py
    r"|Upload either|Other systems|Labels|Ground truth"  # these need files: see `upload_file`
    r"|Random|Download.*|.*WANG.*"  # unseeded, or needs the network
)
JOB_PARAMETERS = ("copies", "run")
"""These start a job, whose cached result the page then shows without them too."""
REVISITED_KINDS = {"popover", "cell_grid", "region"}
MAX_MENU_INDEX = 2
"""The later options of some menus load a pretrained model or keypoints."""

DESCRIBE_CONTROLS = """(elements, selectors) => elements.map((element, index) => {
    const kind = Object.keys(selectors).find(name => element.matches(selectors[name]));
    const text = element.querySelector('[data-testid=stMarkdownContainer]')?.textContent;
    const actions = element.querySelector('li')?.querySelectorAll('button') ?? [];
    const label = element.ariaLabel || text || [...actions].map(one => one.title.split(':')[0]).join();
    const checked = [...element.querySelectorAll('[aria-checked=true]')].map(one => one.textContent);
    const value = kind === 'toggle' ? element.checked : element.matches('input') ? element.value : checked;
    return element.checkVisibility() && !element.disabled && [kind, label, String(value), index];
}).filter(Boolean)"""
CONTENT_SELECTOR = "h2, h3, [data-testid=stMetricValue], .katex annotation, .cbir-table, .cbir-gallery li"
FAILURE_SELECTOR = (
    "[data-testid=stException], [data-testid=stAlertContentError], .katex-error, "
    '[data-testid=stAlertContentWarning]:has-text("defaults stand in")'
)


class Control(NamedTuple):
    kind: str
    label: str
    value: str
    dom_index: int

    @property
    def key(self):
        """The control's identity. A label's numbers change with the view."""
        return self.kind, re.sub(r"[\d.,]+", "", self.label)


class Crawler:
    def __init__(self, tab, seed):
        self.tab, self.random, self.script_errors = tab, random.Random(seed), []
        self.visited_keys, self.changed_parameters = set(), set()
        tab.on("pageerror", lambda error: self.script_errors.append(error))

    @property
    def view(self):
        return View.from_url(self.tab.evaluate("location.href"))

    def locate_controls(self, scope):
        return self.tab.locator(scope).locator(", ".join(SELECTORS.values()))

    def list_controls(self, scope):
        controls = map(Control._make, self.locate_controls(scope).evaluate_all(DESCRIBE_CONTROLS, SELECTORS))
        return [control for control in controls if not EXCLUDED_LABELS.fullmatch(control.label)]

    def read_snapshot(self):
        """Return what the URL must determine. The answer to a step's question is not in the URL."""
        values = [control[:3] for control in self.list_controls(MAIN) if control.label != "Your prediction"]
        return self.view, values, self.tab.locator(MAIN).locator(CONTENT_SELECTOR).all_text_contents()

    def open_link(self, link):
        """Show `link` as Back or Forward would, without reloading the scripts."""
        script = "url => { history.pushState({}, '', url); dispatchEvent(new PopStateEvent('popstate')); }"
        page = self.view.page
        self.tab.evaluate(script, f"/{link}")
        wait_until_idle(self.tab)
        self.changed_parameters.clear()
        # Within a page, a label identifies a control. The content of these kinds depends on the view.
        self.visited_keys = {
            key for key in self.visited_keys if page == self.view.page and key[0] not in REVISITED_KINDS
        }

    def open_page(self, title):
        self.tab.get_by_test_id("stTopNavLink").filter(has_text=title).click()
        wait_until_idle(self.tab)
        self.check_page()

    def upload_file(self, popover_label, parameter, path):
        self.tab.get_by_role("button", name=popover_label).click()
        wait_until_idle(self.tab)
        self.tab.locator(f".st-key-uploader-{parameter} input[type=file]").set_input_files(path)
        self.tab.wait_for_url(lambda url: bool(View.from_url(url).get(parameter)))
        wait_until_idle(self.tab)
        self.close_overlays()
        self.check_page()

    def crawl_view(self, scope=MAIN, back_probability=1):
        """Operate each control in `scope` that is not in `visited_keys`, including those that appear."""
        self.check_page()
        while controls := [item for item in self.list_controls(scope) if item.key not in self.visited_keys]:
            control, url = self.random.choice(controls), self.tab.url
            try:
                self.visit_control(control, scope, self.random.random() < back_probability)
            except BaseException as error:
                error.add_note(f"After {control} at {url}, which led to {self.tab.url}")
                raise

    def visit_control(self, control, scope, should_go_back):
        snapshot, (index, entries) = self.read_snapshot(), self.tab.evaluate(READ_HISTORY)
        if control.kind == "popover" and (inner_control := self.open_popover(control, scope)):
            control, scope = inner_control, POPOVER
        self.visited_keys.add(control.key)
        operate = getattr(self, f"operate_{control.kind}")
        expected_value = operate(self.locate_controls(scope).nth(control.dom_index))
        wait_until_idle(self.tab)
        if expected_value is not None:
            values = [item.value for item in self.list_controls(scope) if item.key == control.key]
            assert expected_value in values or not values, "the control keeps its new value"
        self.close_overlays()
        self.check_page()

        before, after, (new_index, new_entries) = snapshot[0], self.view, self.tab.evaluate(READ_HISTORY)
        entry_count = new_index - [key for key, _ in new_entries].index(entries[index][0])
        assert entry_count == (after != before), "one history entry per action"
        self.changed_parameters |= {name for name in after.parameters if after.get(name) != before.get(name)}
        if after != before and (should_go_back or after.page != before.page):
            self.tab.evaluate("history.back()")
            wait_until_idle(self.tab)
            has_started_job = any(after.get(name) and not before.get(name) for name in JOB_PARAMETERS)
            assert self.view == before
            assert has_started_job or self.read_snapshot() == snapshot, "Back restores the view"

    def open_popover(self, popover, scope):
        """Open `popover`, and return one of its unvisited controls, or None."""
        self.locate_controls(scope).nth(popover.dom_index).click()
        wait_until_idle(self.tab)
        controls = [item for item in self.list_controls(POPOVER) if item.key not in self.visited_keys]
        return self.random.choice(controls) if controls else None

    def close_overlays(self):
        overlays = self.tab.locator(f"[role=dialog], [role=listbox], {POPOVER}")
        for _ in range(2):  # a menu, then the popover around it
            if overlays.count():
                self.tab.keyboard.press("Escape")
                wait_until_idle(self.tab)
        if overlays.count():
            self.tab.locator(MAIN).click(position={"x": 4, "y": 300})
            wait_until_idle(self.tab)

    def check_page(self):
        assert self.tab.locator(FAILURE_SELECTOR).all_inner_texts() == []
        assert self.script_errors == []
        view = self.view
        font_size = self.tab.evaluate("getComputedStyle(document.documentElement).fontSize")
        assert (font_size == "20px") == bool(view.get("projector"))
        commands = self.tab.locator(f"{MAIN} [data-testid=stCode] code").all_text_contents()
        if view.page == "query" and commands:
            self.check_results(view, [run_command(command) for command in commands])
        elif view.page == "evaluation" and commands and commands[-1].startswith("cbir evaluate"):
            self.check_scores(run_command(commands[-1]))

    def check_results(self, view, outputs):
        """The cards are the results of the commands that the page shows."""
        paths = read_cards(self.tab, "Why this result")
        if view.get("count-query"):
            paths = [path for path in paths if path != view.get("image")]
        assert paths == [result["path"] for output in outputs for result in output["results"]]

    def check_scores(self, output):
        """The summary has the scores of the command that the page shows."""
        cells = self.tab.locator("[data-testid=stMetricValue], .cbir-table td").all_inner_texts()
        assert {f"{score:.3f}" for score in output["measures"].values()} <= {
            cell.split()[0] for cell in cells
        }

    # Each of these operates one kind of control, and returns the value that it must then have, or None.

    def select_element(self, elements, max_index=None):
        count = elements.count()
        return elements.nth(self.random.randrange(min(count, (max_index or count) + 1)))

    def operate_radio_group(self, group):
        options = group.locator("[aria-checked=false]:enabled")
        if not options.count():
            return None
        option = self.select_element(options)
        label = option.text_content()
        option.click()
        return label

    def operate_toggle(self, toggle):
        is_checked = toggle.is_checked()
        toggle.press("Space")
        return json.dumps(not is_checked)

    def operate_slider(self, slider):
        value, minimum, maximum = slider.evaluate("input => [input.value, input.min, input.max]")
        key, limit = self.random.choice(
            [pair for pair in [("Home", minimum), ("End", maximum)] if pair[1] != value]
        )
        slider.press(key)
        return limit

    def operate_menu(self, menu):
        has_value = bool(menu.input_value())  # a multiselect, or a menu that adds an item, stays empty
        menu.click()
        self.tab.get_by_role("option").first.wait_for()
        options = self.tab.locator("[role=option]:not([aria-selected=true]):not(:has-text('Select all'))")
        if not options.count():
            return None
        option = self.select_element(options, MAX_MENU_INDEX)
        label = option.inner_text()
        option.click()
        return label if has_value else None

    def operate_number_input(self, number_input):
        value = str(int(number_input.input_value()) + 1)
        return self.enter_text(number_input, value)

    def operate_text_input(self, text_input):
        """Increment the text's leading number, which keeps a format such as X1,Y1,X2,Y2, or enter a word."""
        text, match_count = re.subn(r"^\d+", lambda match: str(int(match[0]) + 1), text_input.input_value())
        return self.enter_text(text_input, text if match_count else "green")

    def enter_text(self, element, text):
        element.fill(text)
        element.press("Enter")
        return text

    def operate_button(self, button):
        button.click()

    def operate_popover(self, _):
        """It is open, and has no unvisited control."""

    def operate_gallery(self, gallery):
        self.select_element(gallery.locator("button")).click()

    def operate_cell_grid(self, grid):
        grid.locator(".nsewdrag").wait_for(state="attached")
        for key in "ArrowDown", "ArrowRight", "Enter":
            grid.press(key)

    def operate_region(self, region):
        for key in "ArrowLeft", "Shift+ArrowDown", "Enter":
            region.press(key)

    def operate_painter(self, painter):
        painter.get_by_role("button", name="Green").click()
        wait_until_idle(self.tab)
        painter.get_by_role("button", name="Block 1:").click()

    def operate_legend(self, legend):
        self.select_element(legend.locator("button")).click()

    def operate_map(self, canvas):
        self.tab.locator("canvas[aria-busy=false]").wait_for()
        canvas.press("Enter")


def run_command(command):
    result = CliRunner().invoke(cli.app, [*shlex.split(command)[1:], "--json"])
    assert result.exit_code == 0, (command, result.output)
    return json.loads(result.stdout)
