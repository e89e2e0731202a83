"""A model of the dashboard as a user sees it: the actions on each page, and what must hold after each.

It reads only the DOM, the URL and the browser's history, and takes expected results from the library.
"""

import functools
import random
import re
from collections import Counter
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

import cbir_core as cbir
from benchmarks.browser_tools import select_files, wait_until_idle
from cbir_core.methods import select_query_method
from cbir_core.methods.parsing import build_method, parse_method
from cbir_core.methods.presets import find_preset
from cbir_core.papers import reproduction
from cbir_core.search import compute_projection

PAGES = ("query", "walkthrough", "evaluation", "sweep", "papers", "map", "collections")
PART = {"descriptor", "space", "bins", "grid", "reading", "distance", "matching"}
METHOD = PART | {"preset", "part", "whiten", "rerank", "search", "effort"}
SHARED = METHOD | {"collection", "labels", "image", "k", "projector"}
FEEDBACK = {"right", "wrong", "rounds"}
QUERY_CHOICES = {*FEEDBACK, "region", "color"}
SELECTIONS = {
    "result",
    "pair",
    "side",
    "explain",
    "page",
    "box",
    "point",
    "row",
    "run",
    "bin",
    "picks",
    "other",
}
SELECTIONS |= {"step-space", "step-bins"}
"""These refer to what is shown, so they may be dropped when something else changes. They never appear."""
TABS = {
    "evaluation": {
        "categories": "Per category",
        "curves": "Curves",
        "confusion": "What gets retrieved",
        "queries": "Worst and best queries",
        "difference": "A against B",
        "feedback": "Feedback",
    },
    "sweep": {"leaderboard": "Leaderboard", "measures": "By measure", "categories": "By category"},
    "papers": {"conclusions": "Conclusions", "tables": "Tables 1 to 7", "bin-sums": "Bin sums"},
    "map": {"map": "Map", "doubtful": "Doubtful labels", "pairs": "Closest pairs"},
    "collections": {"browse": "Browse", "duplicates": "Duplicates", "skipped": "Skipped"},
}
SPACES = {"hsv": "HSV", "yiq": "YIQ", "ycbcr": "YCbCr", "rgb": "RGB"}
MEASURES = {"precision": "Precision at", "recall": "Recall at", "map": "mAP", "crossover": "Crossover"}
PAGE_CHANGE_INTERVAL = 8
READ_HISTORY = "() => [navigation.currentEntry.index, navigation.entries().map(one => [one.key, one.url])]"


class View(NamedTuple):
    page: str
    parameters: dict

    @classmethod
    def from_url(cls, url):
        parts = urlsplit(url)
        return cls(parts.path.strip("/") or "query", parse_qs(parts.query))

    def get(self, name, default=None):
        return self.parameters.get(name, [default])[0]

    @property
    def k(self):
        return int(self.get("k", 10))

    @property
    def method(self):
        options = {name: self.get(name) for name in METHOD}
        return build_method(options | {"part": self.parameters.get("part")})


class Effect(NamedTuple):
    """What an action must set, what else it may change, and the page that it leads to."""

    expected: dict = {}  # noqa: RUF012
    may_change: set = frozenset()
    page: str = ""
    method: cbir.Method | None = None


def read_cards(tab, action):
    titles = tab.locator(f"[title^='{action}: ']").evaluate_all("all => all.map(one => one.title)")
    return [title.removeprefix(f"{action}: ") for title in titles]


class Walk:
    def __init__(self, tab, seed, collections, upload_files):
        self.tab, self.random, self.upload_files = tab, random.Random(seed), upload_files
        self.collections = dict(collections)
        self.uploads, self.log, self.checked_pages = {}, [], set()
        self.selection_counts = Counter()
        self.get_index = functools.cache(
            lambda name, method: cbir.build_index(self.collections[name], method)
        )

    @property
    def view(self):
        return View.from_url(self.tab.evaluate("location.href"))

    def run(self, action_count):
        for _ in range(action_count):
            try:
                self.take_step()
            except BaseException as error:
                error.add_note("The last actions:\n" + "\n".join(self.log[-6:]))
                raise

    def select_rarely_used(self, options):
        """Select a random option, weighted towards those selected least often, so a short walk covers all."""
        weights = [(1 + self.selection_counts[option]) ** -2 for option in options]
        (option,) = self.random.choices(options, weights)
        self.selection_counts[option] += 1
        return option

    def take_step(self):
        before, (index, entries) = self.view, self.tab.evaluate(READ_HISTORY)
        effect = None
        while effect is None:
            is_page_change = len(self.log) % PAGE_CHANGE_INTERVAL == PAGE_CHANGE_INTERVAL - 1
            action = (
                self.open_page if is_page_change else self.select_rarely_used(self.list_actions(before.page))
            )
            self.log.append(f"{action.__name__} at {unquote(self.tab.url)[22:]!r}")
            if (effect := action()) is None:
                self.log.pop()
        wait_until_idle(self.tab)
        after, (new_index, new_entries) = self.view, self.tab.evaluate(READ_HISTORY)
        if isinstance(effect, Effect):
            self.check_effect(before, after, effect)
            keys = [key for key, _ in new_entries]
            assert new_index - keys.index(entries[index][0]) == (after != before), "one entry per action"
            if after != before:
                assert View.from_url(new_entries[new_index - 1][1]) == before
        else:
            assert len(new_entries) == len(entries)
            self.check_revisit(View.from_url(entries[index + effect][1]), after)
        assert self.tab.get_by_test_id("stException").count() == 0
        assert self.tab.get_by_test_id("stAlertContentError").all_inner_texts() == []
        self.expand_sidebar()
        self.check_controls(after)
        getattr(self, f"check_{after.page}")(after)
        self.checked_pages.add(after.page)

    def list_actions(self, page):
        common = [self.go_back] * 6 + [self.toggle_projector, self.go_forward, self.reload, self.rerun]
        method = [self.select_space, self.select_grid, self.select_distance, self.select_preset]
        query = [self.pick_random_query, self.upload_query, self.choose_query]
        protocol = [self.set_k, self.toggle_count_query, self.inspect_popover, self.select_measure]
        own = {
            "query": [
                *method,
                *query,
                *protocol,
                self.explain_result,
                self.compare,
                self.search_enlarged,
                self.drag_region,
                self.select_color,
            ]
            + [self.give_feedback] * 3
            + [self.undo_feedback] * 2,
            "walkthrough": [*method, *query, self.select_step, self.select_step, self.select_step],
            "evaluation": [*method, *protocol, self.compare, self.type_query_list, self.open_worst_query],
            "sweep": [*protocol, self.run_sweep, self.run_sweep, self.open_sweep_row],
            "papers": [self.toggle_count_query],
            "map": [*method, self.select_map_box, self.select_map_box, self.turn_page, self.search_with_card],
            "collections": [self.turn_page, self.find_by_name, self.search_with_card, self.upload_collection],
        }
        return [*common, self.select_collection, *own[page], *[self.select_tab] * 3 * (page in TABS)]

    # Checks

    def check_effect(self, before, after, effect):
        assert after.page == (effect.page or before.page)
        assert {name: after.get(name) for name in effect.expected} == effect.expected
        assert after.method == (effect.method or before.method)
        may_change = {*effect.expected, *effect.may_change, *(METHOD if effect.method else ())}
        if self.is_expired(before.get("image", "")):  # it is noticed by the first page that needs a query
            may_change.add("image")
        names = SHARED if after.page != before.page else {*before.parameters, *after.parameters}
        for name in names - may_change:
            is_dropped = name in SELECTIONS and name not in after.parameters and bool(may_change)
            # The first image of a collection is written out when a page first needs a query.
            is_written_out = name == "image" and name not in before.parameters
            assert (
                is_dropped or is_written_out or after.parameters.get(name) == before.parameters.get(name)
            ), name

    def check_revisit(self, expected, actual):
        """A URL means the same view again, or the page says that its upload is gone."""
        expired = [name for name in ("collection", "image") if self.is_expired(expected.get(name, ""))]
        if expired and actual != expected:
            assert self.tab.get_by_text(re.compile(f"{expired[0]}=.*upload is gone")).is_visible()
        else:
            assert actual == expected

    def is_expired(self, value):
        return value.startswith("/uploaded") and value not in self.uploads

    def check_controls(self, view):
        assert view.get("collection"), "the URL names its collection"
        assert self.tab.get_by_role("switch", name="Projector").is_checked() == bool(view.get("projector"))
        name = view.get("collection")
        shown = self.read_menu("Collection")
        assert name[-4:] in shown if name in self.uploads else shown.lower().startswith(name)
        if view.page not in ("sweep", "papers"):
            (part,), named = view.method.parts, find_preset(view.method)
            assert self.read_menu("Preset") == (named.label if named else "")
            assert self.read_menu("Colour space") == SPACES[part.space]
            assert self.read_menu("Bins") == part.get_settings()["bins"]
            assert part.distance in self.read_menu("Distance").lower()
            assert (
                self.tab.get_by_test_id("stSidebar")
                .get_by_role("radio", name=f"{part.grid} × {part.grid}")
                .is_checked()
            )
        if self.tab.get_by_role("tab").count():
            labels = TABS[view.page]
            assert (
                self.tab.get_by_role("tab", selected=True).inner_text()
                == labels[view.get("view", next(iter(labels)))]
            )
        if view.page in ("evaluation", "sweep"):
            assert self.read_menu("Measure").startswith(MEASURES[view.get("measure", "precision")])

    def get_query(self, view):
        image = view.get("image", "Lemon/2.jpg")
        return self.uploads[image] if image.startswith("/uploaded") else image

    def check_query(self, view):
        assert self.tab.get_by_role("switch", name="Feedback").is_checked() == bool(view.get("feedback"))
        query, expected = self.get_query(view), []
        examples = {name: view.parameters.get(name, []) for name in ("right", "wrong")}
        for method in [view.method, *map(parse_method, view.parameters.get("against", []))]:
            color = view.get("color")
            index = self.get_index(view.get("collection"), select_query_method(method, color=color))
            query, region = (None, None) if color else (query, view.get("region"))
            paths = index.search(query, view.k, region=region, color=color, **examples).path
            expected += ([query] * bool(view.get("count-query") and isinstance(query, str)) + list(paths))[
                : view.k
            ]
        assert read_cards(self.tab, "Why this result") == expected
        if view.get("feedback"):
            assert self.tab.get_by_text(
                f"New marks: 0. Examples in use: {sum(map(len, examples.values()))}."
            ).count()

    def check_walkthrough(self, view):
        step = view.get("step", "1")
        assert self.tab.get_by_role("heading", name=re.compile(rf"^{step}\. ")).count() == 1
        if step in ("7", "9"):
            results = self.get_index(view.get("collection"), view.method).search(self.get_query(view), view.k)
            if step == "9":
                assert read_cards(self.tab, "Enlarge") == list(results.path)[-5:]
            else:
                assert self.read_menu("The other image") == f"Result 1: {results.path[0]}"

    def evaluate(self, view, method):
        queries = view.get("list").split() if view.get("queries") == "list" else None
        index = self.get_index(view.get("collection"), method)
        return cbir.evaluate(index, view.k, count_query=bool(view.get("count-query")), queries=queries)

    def check_evaluation(self, view):
        if view.get("queries") == "list" and not view.get("list"):
            assert self.tab.get_by_text("Give the queries under").is_visible()
            return
        runs = [
            self.evaluate(view, one)
            for one in [view.method, *map(parse_method, view.parameters.get("against", []))]
        ]
        cells = self.tab.locator(
            "[data-testid=stMetricValue], .cbir-table td:not(:first-child)"
        ).all_inner_texts()
        expected = [f"{value:.3f}" for run in runs for value in run.overall.values()]
        assert [cell[:5] for cell in cells[: len(expected)]] == expected
        if view.get("view") == "queries":
            measure, run = view.get("measure", "precision"), runs[0]
            scores = run.per_query[run.per_query.label == run.per_category[measure].idxmin()].set_index(
                "path"
            )
            assert scores[measure][read_cards(self.tab, "Explain")[0]] == scores[measure].min()

    def check_sweep(self, view):
        if self.tab.get_by_role("button", name="Run 6 settings").count():
            assert not view.get("run")
        elif not view.get("view"):
            methods = cbir.method_grid(space=["hsv", "yiq", "ycbcr"], distance=["intersection", "euclidean"])
            scores = [
                self.evaluate(view, method).overall[view.get("measure", "precision")] for method in methods
            ]
            shown = self.tab.locator(".js-plotly-plot").evaluate("chart => chart.data[0].x")
            assert shown == pytest.approx(sorted(scores, reverse=True))

    def check_papers(self, view):
        result = reproduction.reproduce(
            self.collections[view.get("collection")], bool(view.get("count-query"))
        )
        text = self.tab.get_by_test_id("stMain").inner_text()
        if view.get("view") == "tables":
            assert all(cell in text for cell in result.girgis_reda_tables[0].format_rows()[-1])
        elif view.get("view") == "bin-sums":
            assert all(row[3] in text for row in result.patil_tables[0].format_rows())
        else:
            assert all(conclusion.evidence in text for conclusion in result.girgis_reda_conclusions)

    def check_map(self, view):
        cards, index = (
            read_cards(self.tab, "Search with this"),
            self.get_index(view.get("collection"), view.method),
        )
        if view.get("view") == "pairs":
            first_rank = 12 * (int(view.get("page", 1)) - 1) + 1
            assert self.tab.locator(".rank").first.inner_text() == str(first_rank)
            assert self.tab.get_by_text(f"Distance {index.explain(*cards[:2]).total:.3f}").count() >= 2
            return
        if view.get("view") == "doubtful":
            entries = (
                self.get_page(view, cbir.find_doubtful_labels(index), 6)
                if index.collection.categories
                else []
            )
            assert cards == [path for entry in entries for path in (entry.path, *entry.neighbors[:5])]
            return
        inside = []
        if view.get("box"):
            x1, y1, x2, y2 = map(float, view.get("box").split("_"))
            points = zip(index.paths, compute_projection(index).points.round(3), strict=True)
            inside = [path for path, (x, y) in points if x1 <= x <= x2 and y1 <= y <= y2]
        assert cards == self.get_page(view, [path for path in index.collection.paths if path in inside], 12)

    def check_collections(self, view):
        collection = self.collections[view.get("collection")]
        assert self.tab.get_by_test_id("stMetricValue").first.inner_text() == str(len(collection))
        if not view.get("view"):
            assert self.tab.get_by_role("textbox", name="Find by name").input_value() == view.get("find", "")
            paths = [path for path in collection.paths if view.get("find", "") in path.lower()]
            assert read_cards(self.tab, "Search with this") == self.get_page(view, paths, 24)

    def get_page(self, view, paths, page_size):
        return paths[(int(view.get("page", 1)) - 1) * page_size :][:page_size]

    # Reading and operating controls

    def read_menu(self, label):
        return self.find_menu(label).input_value()

    def find_menu(self, label):
        return self.tab.get_by_role("combobox", name=re.compile(f"^{label}"))

    def select_option(self, label, option):
        self.find_menu(label).click()
        self.tab.get_by_role("option", name=option).first.click()

    def click_card(self, action, max_count=10):
        paths = read_cards(self.tab, action)[:max_count]
        number = self.random.randrange(len(paths))
        self.tab.locator(f"[title^='{action}: ']").nth(number).click()
        return paths[number]

    def click_button(self, name):
        button = self.tab.get_by_test_id("stMain").get_by_role("button", name=name)
        if is_available := button.count() and button.is_enabled():
            button.click()
        return is_available

    def open_protocol_popover(self):
        view = self.view
        self.click_button("Options" if view.page == "query" else "Protocol")
        wait_until_idle(self.tab)
        assert self.tab.get_by_role("spinbutton").first.input_value() == str(view.k)
        if (toggle := self.tab.get_by_role("switch", name="Count the query")).count():
            assert toggle.is_checked() == bool(view.get("count-query"))
        if view.get("queries") == "list":
            assert self.tab.get_by_role("textbox", name="Paths").input_value() == view.get("list", "")

    def close_popover(self):
        wait_until_idle(self.tab)
        self.tab.keyboard.press("Escape")
        if self.tab.get_by_test_id("stPopoverBody").count():
            self.tab.get_by_test_id("stMain").click(position={"x": 4, "y": 300})

    # Actions. Each returns an Effect, an offset in the history, or None if it isn't available.

    def open_page(self):
        unchecked_pages = [page for page in PAGES if page not in self.checked_pages]
        page = self.random.choice(unchecked_pages or [*PAGES, "query", "query", "evaluation"])
        self.tab.get_by_test_id("stTopNavLink").filter(has_text=page.title()).click(force=True)
        return Effect(page=page)

    def toggle_projector(self):
        was_enabled = self.view.get("projector")
        self.tab.get_by_text("Projector", exact=True).click()
        return Effect({"projector": None if was_enabled else "yes"})

    def expand_sidebar(self):
        """Projector mode collapses the sidebar, which the actions and the checks need."""
        if (button := self.tab.get_by_test_id("stExpandSidebarButton")).count():
            button.click()
            wait_until_idle(self.tab)

    def go_back(self):
        if self.tab.evaluate("navigation.canGoBack"):
            self.tab.evaluate("history.back()")
            return -1
        return None

    def go_forward(self):
        if self.tab.evaluate("navigation.canGoForward"):
            self.tab.evaluate("history.forward()")
            return 1
        return None

    def reload(self):
        self.uploads.clear()
        self.tab.reload()
        return 0

    def rerun(self):
        self.tab.evaluate("document.activeElement.blur()")
        self.tab.keyboard.press("r")
        return Effect()

    def select_collection(self):
        name = self.random.choice([name for name in self.collections if name.startswith("data/")])
        if name == self.view.get("collection"):
            return None
        self.select_option("Collection", name)
        return Effect(
            {"collection": name} | dict.fromkeys([*QUERY_CHOICES, "list", "find", "run"]), {"image"}
        )

    def change_part(self, **setting):
        return Effect(method=cbir.Method(parts=[self.method_before.parts[0].replace_settings(**setting)]))

    def select_space(self):
        self.method_before, space = self.view.method, self.random.choice(list(SPACES))
        self.select_option("Colour space", SPACES[space])
        return self.change_part(space=space)

    def select_grid(self):
        self.method_before, grid = self.view.method, self.random.choice([1, 2])
        self.tab.get_by_test_id("stSidebar").get_by_role("radio", name=f"{grid} × {grid}").click()
        return self.change_part(grid=grid)

    def select_distance(self):
        self.method_before, name = (
            self.view.method,
            self.random.choice(["intersection", "euclidean", "manhattan"]),
        )
        self.select_option("Distance", name)
        return self.change_part(distance=name)

    def select_preset(self):
        method = cbir.preset(self.random.choice(["default", "paper-wavelet", "paper-bin-sums"]))
        self.select_option("Preset", find_preset(method).label)
        return Effect(method=method)

    def set_query(self, image, page=""):
        is_new = self.view_before.get("image") != image
        return Effect(
            {"image": image} | dict.fromkeys(QUERY_CHOICES if is_new else ["color"]),
            {"category", "region", *(FEEDBACK if self.view_before.get("color") else ())},
            page,
        )

    def pick_random_query(self):
        if self.view.get("color"):
            return None
        self.view_before = self.view
        self.click_button("Random")
        wait_until_idle(self.tab)
        return self.set_query(self.view.get("image"))

    def upload_query(self):
        if self.view.get("color"):
            return None
        self.view_before, file = self.view, self.random.choice(self.upload_files["queries"])
        self.click_button("Upload")
        select_files(self.tab, file)
        self.tab.get_by_role("dialog").wait_for(state="detached")
        wait_until_idle(self.tab)
        image = self.view.get("image")
        assert image not in self.uploads, "each upload has its own URL"
        self.uploads[image] = file.read_bytes()
        return self.set_query(image)

    def choose_query(self):
        if self.view.get("color"):
            return None
        self.view_before = self.view
        self.click_button("Choose")
        card = (
            self.tab.get_by_role("dialog")
            .locator("[title^='Search with this']")
            .nth(self.random.randrange(6))
        )
        path = card.get_attribute("title").partition(": ")[2]
        card.click()
        self.tab.get_by_role("dialog").wait_for(state="detached")
        return self.set_query(path)

    def search_enlarged(self):
        self.view_before, path = self.view, self.click_card("Enlarge")
        self.tab.get_by_role("dialog").get_by_role("button", name="Search with this").click()
        self.tab.get_by_role("dialog").wait_for(state="detached")
        return self.set_query(path)

    def search_with_card(self):
        self.view_before = self.view
        return (
            self.set_query(self.click_card("Search with this"), "query")
            if read_cards(self.tab, "Search with this")
            else None
        )

    def open_worst_query(self):
        self.view_before = view = self.view
        if view.get("view") != "queries" or not read_cards(self.tab, "Explain"):
            return None
        effect = self.set_query(self.click_card("Explain"), "query")
        return effect._replace(expected=effect.expected | {"count-query": view.get("count-query")})

    def drag_region(self):
        if self.view.get("color"):
            return None
        image = self.tab.locator(".cbir-region img")
        image.scroll_into_view_if_needed()
        area = image.bounding_box()
        self.tab.mouse.move(area["x"] + self.random.uniform(5, 40), area["y"] + self.random.uniform(5, 40))
        self.tab.mouse.down()
        self.tab.mouse.move(area["x"] + 100, area["y"] + 100, steps=2)
        self.tab.mouse.up()
        wait_until_idle(self.tab)
        assert self.view.get("region")
        return Effect(may_change={"region"})

    def select_color(self):
        color = None if self.view.get("color") else "#e8781e"
        self.tab.get_by_role("radio", name="Colour" if color else "Image", exact=True).click()
        return Effect({"color": color, "region": None} | dict.fromkeys(FEEDBACK))

    def explain_result(self):
        return Effect({"result": self.click_card("Why this result", self.view.k), "side": None})

    def give_feedback(self):
        view = self.view
        if not view.get("feedback"):
            self.tab.get_by_text("Feedback", exact=True).click()
            return Effect({"feedback": "yes"})
        verdict = self.random.choice(["right", "wrong"])
        if view.get("count-query") or len(read_cards(self.tab, "Why this result")) < 2:
            return None
        path = self.click_card(f"Mark as {verdict}")
        self.tab.get_by_text("New marks: 1").wait_for()
        self.click_button("Search again")
        wait_until_idle(self.tab)
        assert self.view.parameters[verdict] == [*view.parameters.get(verdict, []), path]
        return Effect(may_change={verdict, "rounds"})

    def undo_feedback(self):
        view = self.view
        if not self.click_button("Undo"):
            return None
        wait_until_idle(self.tab)
        counts = [
            sum(len(one.parameters.get(name, [])) for name in ("right", "wrong")) for one in (view, self.view)
        ]
        assert counts[1] == counts[0] - 1
        return Effect(may_change=FEEDBACK)

    def compare(self):
        view = self.view
        if view.get("against") or view.method == cbir.preset("paper-color"):
            return None
        if view.page == "query":
            self.click_button("Options")
        self.select_option("Compare with", "algorithm 1")
        self.close_popover()
        return Effect({"against": "paper-color"})

    def inspect_popover(self):
        self.open_protocol_popover()
        self.close_popover()
        return Effect()

    def set_k(self):
        k = self.random.choice([3, 7, 10, 20])
        self.open_protocol_popover()
        self.tab.get_by_role("spinbutton").first.fill(str(k))
        self.tab.keyboard.press("Enter")
        self.close_popover()
        return Effect({"k": None if k == 10 else str(k)})

    def toggle_count_query(self):
        view = self.view
        if view.page == "query" and (view.get("color") or view.get("image", "").startswith("/")):
            return None
        if view.page != "papers":
            self.open_protocol_popover()
        self.tab.get_by_text("Count the query", exact=True).click()
        self.close_popover()
        return Effect({"count-query": None if view.get("count-query") else "yes", "run": None})

    def type_query_list(self):
        view = self.view
        self.open_protocol_popover()
        if view.get("queries") != "list":
            self.select_option("Queries", "A list of images")
            expected = {"queries": "list"}
        else:
            expected = {
                "list": "\n".join(self.random.sample(self.collections[view.get("collection")].paths, 9))
            }
            self.tab.get_by_role("textbox", name="Paths").fill(expected["list"])
            self.tab.keyboard.press("Control+Enter")
        self.close_popover()
        return Effect(expected)

    def select_measure(self):
        if self.view.page == "query":
            return None
        name = self.random.choice(list(MEASURES))
        self.select_option("Measure", MEASURES[name])
        return Effect({"measure": None if name == "precision" else name})

    def select_tab(self):
        if not self.tab.get_by_role("tab").count():
            return None
        labels = TABS[self.view.page]
        name = self.random.choice(list(labels))
        expected = {"view": None if name == next(iter(labels)) else name}
        expected |= {"page": None} if expected["view"] != self.view.get("view") else {}
        self.tab.get_by_role("tab", name=labels[name], exact=True).click()
        return Effect(expected)

    def select_step(self):
        step = self.random.choice([*range(1, 11), 7, 9, 9])
        self.tab.get_by_role("radio", name=re.compile(rf"^{step}( ★)?$")).click()
        return Effect(may_change={"step"})

    def run_sweep(self):
        return Effect({"run": "yes"}) if self.click_button("Run 6 settings") else None

    def open_sweep_row(self):
        view = self.view
        if not self.click_button("Open it on Evaluation"):
            return None
        methods = cbir.method_grid(space=["hsv", "yiq", "ycbcr"], distance=["intersection", "euclidean"])
        winner = max(
            methods, key=lambda one: self.evaluate(view, one).overall[view.get("measure", "precision")]
        )
        return Effect(
            {name: view.get(name) for name in ("measure", "count-query")}, page="evaluation", method=winner
        )

    def select_map_box(self):
        if self.view.get("view"):
            return None
        self.tab.get_by_role("button", name="Select a region").click()
        area = self.tab.locator("canvas")
        area.scroll_into_view_if_needed()
        box = area.bounding_box()
        x, y = box["x"] + self.random.uniform(10, 200), box["y"] + self.random.uniform(40, 120)
        self.tab.mouse.move(x, y)
        self.tab.mouse.down()
        self.tab.mouse.move(x + 380, y + 300, steps=4)
        self.tab.mouse.up()
        return Effect({"page": None}, {"box"})

    def turn_page(self):
        page = int(self.view.get("page", 1))
        return Effect({"page": str(page + 1)}) if self.click_button("Next page") else None

    def find_by_name(self):
        text = self.random.choice(["lemon", "1", "a"])
        if self.view.get("view") or text == self.view.get("find"):
            return None
        self.tab.get_by_role("textbox", name="Find by name").fill(text)
        self.tab.keyboard.press("Enter")
        return Effect({"find": text, "page": None})

    def upload_collection(self):
        file, previous = self.upload_files["archive"], self.view.get("collection")
        if any(isinstance(upload, cbir.Collection) for upload in self.uploads.values()):
            return None
        if not self.tab.get_by_text("Upload a folder").is_visible():
            self.tab.get_by_text("Bring your own images").click()
        select_files(self.tab, file)
        self.tab.wait_for_url(lambda url: View.from_url(url).get("collection") != previous)
        name = self.view.get("collection")
        self.uploads[name] = self.collections[name] = cbir.open_uploads([(file.name, file.read_bytes())])
        return Effect({"collection": name, "find": None}, {"image"})
