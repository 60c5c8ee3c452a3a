"""The viewer, in the exported page."""

import random
import re

import pytest
from langchain.agents.middleware import AgentState, after_model, before_agent, before_model
from langchain_core.messages import HumanMessage
from playwright.sync_api import expect

import mwkit
from mwkit.views.bundle import STATIC_DIRECTORY
from tests.instrumentation.support import build_agent, record_run
from tests.support import samples
from tests.support.samples import MARKUP, SAMPLES


@pytest.fixture
def show_runs(page, tmp_path):
    def open_page(*runs):
        mwkit.Runs(runs).save(tmp_path / "runs.html")
        page.goto((tmp_path / "runs.html").as_uri())
        expect(page.locator(".mw-caption")).to_be_visible()

    return open_page


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def get_scrubber(page):
    return page.get_by_role("slider", name="step", exact=True)


def get_caption(page):
    return page.locator(".mw-caption")


def get_pane(page, name):
    return page.get_by_role("group", name=name, exact=True)


def test_play_pause_step_and_scrub(page, show_runs):
    page.clock.install()
    show_runs(samples.record_edit_retry_jump())
    page.clock.pause_at("2100-01-01")
    click_button(page, "Play")
    page.clock.run_for(2_500)
    click_button(page, "Pause")
    page.clock.run_for(5_000)
    expect(get_scrubber(page)).to_have_value("3")
    click_button(page, "Step back")
    expect(get_caption(page)).to_have_text("Logging ran before_model and changed nothing.")
    get_scrubber(page).fill("6")
    click_button(page, "Step forward")
    expect(get_caption(page)).to_have_text(
        "Retry caught TimeoutError and calls handler again (attempt 2)."
    )
    page.get_by_label("speed").select_option("8")
    click_button(page, "Play")
    page.clock.run_for(2_000)
    expect(get_caption(page)).to_have_text('The run answered "Out of rounds."')
    expect(page.get_by_role("button", name="Play")).to_be_visible()


@pytest.mark.parametrize(("motion", "animation_count"), [("no-preference", 1), ("reduce", 0)])
def test_token_animates_unless_motion_is_reduced(page, show_runs, motion, animation_count):
    page.emulate_media(reduced_motion=motion)
    show_runs(samples.record_edit_retry_jump())
    step_and_count = """() => {
        document.querySelector("[aria-label='Step forward']").click();
        return document.querySelector(".mw-token").getAnimations().length;
    }"""
    assert page.evaluate(step_and_count) == animation_count


def test_the_inspector_shows_the_code_the_difference_and_the_state(page, show_runs):
    show_runs(samples.record_edit_retry_jump())
    click_button(page, "Next change")
    expect(get_pane(page, "code or request")).to_contain_text("question.text.replace(")
    expect(get_pane(page, "code or request").locator(".mw-py-k").first).to_have_text("def")
    expect(get_pane(page, "what this step did").locator("del")).to_have_text("ada@example.com")
    expect(get_pane(page, "what this step did").locator("ins")).to_have_text("[email]")
    expect(get_pane(page, "state")).to_contain_text("Weather in Hangzhou for [email]?")
    page.keyboard.press("End")
    expect(get_pane(page, "state")).to_contain_text("messages (4)")
    expect(get_pane(page, "state")).to_contain_text("rounds1")


def test_state_shows_incrementally_stored_values_in_full(page, show_runs):
    class Notes(AgentState):
        text: str
        stats: dict

    @after_model(state_schema=Notes)
    def append_values(state, runtime):
        return {"text": state["text"] + "b", "stats": {"log": [*state["stats"]["log"], 5]}}

    show_runs(
        record_run(
            build_agent(append_values),
            {"messages": "hi", "text": "a" * 200, "stats": {"log": [1, 2, 3, 4]}},
        )
    )
    get_scrubber(page).fill("1")
    expect(get_pane(page, "state")).to_contain_text(f"text{'a' * 200}b")
    expect(get_pane(page, "state")).to_contain_text('{"log":[1,2,3,4,5]}')


def test_numbers_keep_their_precision(page, show_runs):
    class Order(AgentState):
        order: dict
        price: float

    order = {"id": 1234567890123456789, "weight": 2.0}
    question = HumanMessage("hi", additional_kwargs=order)
    show_runs(
        record_run(
            build_agent(state_schema=Order), {"messages": [question], "order": order, "price": 3.0}
        )
    )
    get_pane(page, "state").get_by_role("button", name="more").first.click()
    text = '{"id":1234567890123456789,"weight":2.0}'
    expect(get_pane(page, "state")).to_contain_text(f'{{"additional_kwargs":{text}}}')
    expect(get_pane(page, "state")).to_contain_text(f"order{text}price3.0")


def test_a_model_call_shows_what_it_was_sent(page, show_runs):
    show_runs(samples.record_parallel_calls())
    page.locator(".mw-track .mw-model").last.click()
    sent = get_pane(page, "code or request")
    expect(sent).to_contain_text(
        re.compile(r"Be kind\..*messages \(5\).*Tokyo: Sunny.*get_weather", re.DOTALL)
    )
    sent.get_by_role("button", name="schemas").click()
    expect(sent).to_contain_text('"required":["city"]')


def test_each_event_has_its_shape(page, show_runs):
    expected_counts = {
        samples.record_edit_retry_jump: {
            ".mw-edge-jump": 1,
            ".mw-track .mw-marker.mw-skipped": 5,
            ".mw-track .mw-model.mw-error": 1,
        },
        samples.record_parallel_calls: {".mw-fork": 1},
        samples.record_pause: {".mw-track .mw-after_model.mw-paused": 1},
        samples.record_failure: {".mw-edge-error": 2},
        samples.record_markup: {".mw-label:text-is('short-circuit')": 1},
        samples.record_undeclared_jump: {".mw-badge": 1},
    }
    show_runs(*(record_sample() for record_sample in expected_counts))
    for index, counts in enumerate(expected_counts.values()):
        page.get_by_label("run", exact=True).select_option(index=index)
        for selector, count in counts.items():
            expect(page.locator(selector)).to_have_count(count)


def test_a_sub_agent_folds_and_opens_when_control_enters_it(page, show_runs):
    show_runs(samples.record_sub_agent())
    models = page.locator(".mw-track .mw-marker.mw-model")
    expect(models).to_have_count(4)
    click_button(page, "Fold")
    expect(models).to_have_count(2)
    get_scrubber(page).fill("9")
    expect(models).to_have_count(4)


def test_long_run_is_folded_and_next_error_scrolls_to_the_error(page, show_runs):
    show_runs(samples.record_long_run())
    expect(page.locator(".mw-overview")).to_be_visible()
    expect(page.locator(".mw-collapsed").first).to_contain_text("2–15")
    click_button(page, "Unfold")
    click_button(page, "Next error")
    expect(get_caption(page)).to_contain_text("raised TimeoutError")
    expect(page.locator(".mw-highlight")).to_be_in_viewport()
    assert page.locator(".mw-track .mw-marker").count() < len(samples.record_long_run().steps) / 3
    get_pane(page, "state").get_by_role("button", name="19 earlier").click()
    expect(get_pane(page, "state").locator(".mw-row")).to_have_count(31)


def test_predict_hides_the_future_explains_and_keeps_score(page, show_runs):
    show_runs(samples.record_edit_retry_jump())
    click_button(page, "Predict")
    markers, quiz = page.locator(".mw-track .mw-marker"), get_pane(page, "prediction")
    expect(markers).to_have_count(0)
    expect(page.locator(".mw-outcome")).to_be_hidden()
    click_button(page, "Logging.before_agent")
    click_button(page, "Next question")
    expect(markers).to_have_count(1)
    quiz.get_by_role("button").filter(has_not_text="Guard.before_agent").first.click()
    expect(quiz).to_contain_text("so Guard follows Logging")
    expect(quiz).to_contain_text("score 1 of 2")
    for _ in range(2 * 14):  # Focus moves to the first button each time.
        page.keyboard.press("Enter")
    expect(quiz).to_contain_text(re.compile(r"Try again.*score \d+ of 16"))
    click_button(page, "Predict")
    expect(quiz).to_be_hidden()


def test_predict_looks_the_same_whatever_happens_later(page, show_runs):
    texts = []
    for run in (samples.record_run([samples.Logging()]), samples.record_failure()):
        show_runs(run)
        click_button(page, "Predict")
        texts.append(page.locator(".mw-legend, .mw-toolbar, .mw-lanes").all_inner_texts())
    assert texts[0] == texts[1]
    show_runs(samples.record_sub_agent())
    click_button(page, "Predict")
    expect(page.get_by_title("forecaster", exact=True)).to_be_hidden()


def test_double_click_in_predict_counts_once(page, show_runs):
    show_runs(samples.record_edit_retry_jump())
    click_button(page, "Predict")
    quiz = get_pane(page, "prediction")
    quiz.get_by_role("button").first.dblclick(position={"x": 8, "y": 8})
    quiz.get_by_role("button", name="Next question").dblclick(position={"x": 8, "y": 8})
    expect(quiz).to_contain_text(re.compile(r"What runs next\?.*score \d of 1$"))


def test_edits_inside_a_long_message_are_visible_and_expandable(page, show_runs):
    text = " ".join(f"word{number}" for number in range(3_000))
    edited = text.replace("word1000 ", "first ").replace("word2000 ", "second ")

    @before_agent
    def edit_message(state, runtime):
        return {"messages": [HumanMessage(edited, id=state["messages"][0].id)]}

    show_runs(record_run(build_agent(edit_message), text))
    diff = get_pane(page, "what this step did").locator(".mw-row").last
    expect(diff.locator("del")).to_have_text(["word1000", "word2000"])
    expect(diff.locator("ins")).to_have_text(["first", "second"])
    expect(diff.locator("ins").first).to_be_in_viewport()
    expect(diff).not_to_contain_text("word1500")
    diff.get_by_role("button").nth(1).click()
    expect(diff).to_contain_text("word1500")


def test_diff_segments_reassemble_both_texts(page):
    generator = random.Random(0)
    pairs = [
        ["".join(generator.choices("ab 杭😀.", k=generator.randrange(30))) for _ in range(2)]
        for _ in range(300)
    ]
    source = (STATIC_DIRECTORY / "diff.js").read_text(encoding="utf-8")
    diff_pairs = """async ([source, pairs]) => {
        const { diffWords } = await import(`data:text/javascript,${encodeURIComponent(source)}`);
        return pairs.map((pair) => diffWords(...pair));
    }"""
    for pair, segments in zip(pairs, page.evaluate(diff_pairs, [source, pairs]), strict=True):
        assert pair == [
            "".join(text for kind, text in segments if kind != excluded)
            for excluded in ("added", "removed")
        ]


def test_caption_and_current_step_stay_on_screen_with_a_tall_stack(page, show_runs):
    page.set_viewport_size({"width": 1366, "height": 768})
    stack = [before_model(lambda *_: None, name=f"hook_{index}") for index in range(25)]
    show_runs(record_run(build_agent(*stack)))
    page.get_by_label("Changes only").uncheck()
    for frame in (0, 24):
        get_scrubber(page).fill(str(frame))
        expect(get_caption(page)).to_be_in_viewport(ratio=1)
        expect(page.locator(".mw-highlight")).to_be_in_viewport()
        expect(page.get_by_title(f"hook_{frame}", exact=True)).to_be_in_viewport()


def test_names_are_not_truncated_when_they_fit(page, show_runs):
    class CounterState(AgentState):
        rounds_used_so_far: int

    name = "AnthropicPromptCachingMiddlewareForTheDemo"
    count = before_model(lambda *_: {"rounds_used_so_far": 1}, state_schema=CounterState, name=name)
    show_runs(record_run(build_agent(count)))
    expect(page.locator(".mw-label").first).to_have_text("rounds_used_so_far")
    lane_label = page.get_by_title(name, exact=True).locator("span")
    assert lane_label.evaluate("(label) => label.scrollWidth <= label.clientWidth")


def test_finding_links_to_its_step(page, show_runs):
    show_runs(samples.record_undeclared_jump())
    page.locator(".mw-finding").get_by_role("button", name="stop.before_model").click()
    expect(get_caption(page)).to_contain_text('asked for a jump to "end" that did not happen')


def test_markup_in_the_code_of_a_hook_stays_text(page, show_runs):
    @before_model
    def compare_tags(state, runtime):
        """<img src=x> &amp;
        </script>"""

    show_runs(record_run(build_agent(compare_tags)))
    lines = get_pane(page, "code or request").locator(".mw-code > div")
    expect(lines.nth(2)).to_have_text('"""<img src=x> &amp;')
    expect(lines.nth(3)).to_have_text('</script>"""')


def test_markup_is_escaped_and_the_page_makes_no_request(page, show_runs):
    requests = []
    page.on("request", lambda request: requests.append(request.url.split(":")[0]))
    show_runs(samples.record_markup())
    page.get_by_role("group", name="hook diagram").press("End")
    expect(get_caption(page)).to_contain_text(MARKUP)
    expect(get_pane(page, "state")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)
    assert requests == ["file"]


def test_every_shape_fits_and_is_accessible(page, show_runs, check_accessible):
    show_runs(*(record_sample() for record_sample in SAMPLES))
    for index in range(len(SAMPLES)):
        page.get_by_label("run", exact=True).select_option(index=index)
        get_scrubber(page).fill("1")
        for width, scheme in ((1900, "light"), (360, "dark")):
            page.set_viewport_size({"width": width, "height": 900})
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            check_accessible(".mw")
    click_button(page, "Predict")
    check_accessible(".mw")
