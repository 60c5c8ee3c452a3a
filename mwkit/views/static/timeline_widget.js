// The Timeline widget: the viewer, synchronized with the traits in the kernel.

import { decodeJson } from "./dom.js";
import { mountViewer } from "./viewer.js";

/** @typedef {{_runs: DataView, _live: boolean, index: number, step: number}} Traits */

/** @type {import("@anywidget/types").Render<Traits>} */
function render({ model, el, signal }) {
  let isSettingTraits = false;
  const viewer = mountViewer(el, {
    signal,
    onSeek(index, step) {
      if (model.get("_live") || (index === model.get("index") && step === model.get("step")))
        return;
      isSettingTraits = true;
      model.set("index", index);
      model.set("step", step);
      isSettingTraits = false;
      model.save_changes();
    },
  });

  function showRuns() {
    const runs = decodeJson(model.get("_runs"));
    if (!model.get("_live")) {
      const [index, step] = [model.get("index"), model.get("step")];
      viewer.showRuns(runs, { index, step });
      return viewer.seekTo(index, step);
    }
    viewer.showRuns(runs, { index: runs.length - 1, step: runs[runs.length - 1].stepCount - 1 });
  }

  const seekToTraits = () =>
    isSettingTraits || viewer.seekTo(model.get("index"), model.get("step"));
  const listeners = {
    "change:_runs": showRuns,
    "change:index": seekToTraits,
    "change:step": seekToTraits,
  };
  for (const [event, listener] of Object.entries(listeners)) {
    model.on(event, listener);
    signal.addEventListener("abort", () => model.off(event, listener));
  }
  showRuns();
}

export default { render };
