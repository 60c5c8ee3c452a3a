"""The hook diagram and the waterfall."""

import time
from xml.etree import ElementTree

import pytest
from langchain.agents.middleware import AgentMiddleware, wrap_model_call
from matplotlib.figure import Figure

import mwkit
from mwkit.models import call
from tests.support import samples
from tests.support.samples import MARKUP, SAMPLES, Logging, record_run

# A CJK font may not be installed.
pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")


def get_texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_hook_diagram_labels_lanes_rounds_and_events():
    texts = get_texts(samples.record_edit_retry_jump().plot())
    assert {"Logging", "Guard", "Retry", "round 2", "2 attempts", 'jump_to "end"'} <= set(texts)


@pytest.mark.parametrize(
    ("record_sample", "kind"),
    [
        *((record_sample, "hooks") for record_sample in SAMPLES),
        (samples.record_markup, "waterfall"),
        (samples.record_long_run, "waterfall"),
    ],
)
def test_plot_draws_on_the_given_axes(record_sample, kind):
    figure = Figure()
    ax, other = figure.subplots(2)
    assert record_sample().plot(kind, ax=ax) is figure
    figure.draw_without_rendering()
    assert ax.has_data()
    assert not other.has_data()


def test_middleware_without_hooks_has_a_note_on_its_lane():
    assert "no hooks" in get_texts(record_run([AgentMiddleware()], "Hello").plot())


def test_dollar_signs_are_not_parsed_as_mathtext():
    figure = samples.record_markup().plot()
    title = next(text for text in figure.axes[0].texts if MARKUP in text.get_text())
    assert not title.get_parse_math()


def test_long_run_has_a_bounded_figure_size():
    figure = samples.record_long_run().plot()
    assert "rounds\n2–15" in get_texts(figure)
    assert max(figure.get_size_inches()) < 17


def test_diagram_wraps_into_four_rows_and_keeps_the_last():
    script = [[call("get_weather", city="Oslo")] * count for count in range(1, 11)]
    run = record_run([Logging()], model=mwkit.ScriptedModel([*script, "Done."]))
    texts = get_texts(run.plot())
    assert texts.count("Logging") == 4
    assert "answered" in texts
    assert "left out before the last" in texts[-1]


def test_waterfall_excludes_handler_time_from_self_time():
    @wrap_model_call
    def delay_request(request, handler):
        time.sleep(0.02)
        return handler(request)

    def delay_reply(messages):
        time.sleep(0.05)
        return "Done."

    run = record_run([delay_request], model=mwkit.ScriptedModel([delay_reply]))
    wrap, model = run.steps
    legend = run.plot("waterfall").axes[0].get_legend().get_texts()
    self_ms, model_ms = (float(text.get_text().split()[1].replace(",", "")) for text in legend[:2])
    handler_seconds = wrap.calls[0].end - wrap.calls[0].start
    assert self_ms == pytest.approx((wrap.duration - handler_seconds) * 1000, abs=0.02)
    assert model_ms == pytest.approx(model.duration * 1000, abs=0.02)


def test_unknown_plot_kind_raises():
    with pytest.raises(ValueError, match=r"'pie'.*\"waterfall\""):
        samples.record_edit_retry_jump().plot("pie")


def test_image_format_follows_the_suffix(tmp_path):
    run = record_run([Logging()], "Hello")
    run.save(tmp_path / "run.PNG")
    run.save(tmp_path / "run.svg")
    assert (tmp_path / "run.PNG").read_bytes().startswith(b"\x89PNG")
    assert ElementTree.parse(tmp_path / "run.svg").getroot().tag.endswith("svg")
