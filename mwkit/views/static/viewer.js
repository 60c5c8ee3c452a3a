// The timeline viewer, shared by the widget, the playground and the exported page.

import { Controls } from "./controls.js";
import { createRoot, h, prefersReducedMotion, setChildren } from "./dom.js";
import { Player } from "./player.js";
import { ProfileTable } from "./profile.js";
import { Search } from "./search.js";
import { unpackRows, unpackRun } from "./store.js";

/** @import { Packed, Run } from "./types.d.ts" */

/**
 * @param {HTMLElement} el
 * @param {{signal: AbortSignal, onSeek?: (runIndex: number, step: number) => void}} options
 */
export function mountViewer(el, { signal, onSeek }) {
  /** @type {Packed<Run>[]} */
  let runs = [];
  let runIndex = 0;
  let playerLifetime = new AbortController();
  signal.addEventListener("abort", () => playerLifetime.abort());

  /** The user's setting of the switch, which then applies to every run. @type {boolean | undefined} */
  let prefersChangesOnly;

  const controls = new Controls(() => {
    // The questions are about every hook.
    if (changesOnly.checked)
      openRun(runIndex, controls.player?.frame && controls.player.step, false);
    controls.player?.togglePredict();
  });
  const search = new Search();
  const profile = new ProfileTable();
  /** @type {HTMLInputElement} */
  const changesOnly = h("input", {
    type: "checkbox",
    onchange: () => {
      prefersChangesOnly = changesOnly.checked;
      openRun(runIndex, controls.player?.step);
    },
  });
  const switchLabel = h("label", { class: "mw-switch" }, changesOnly, "Changes only");
  const omission = h("span", { class: "mw-note" });
  const queryBar = h(
    "div",
    { class: "mw-toolbar" },
    search.input,
    profile.button,
    switchLabel,
    omission,
  );
  const queries = h("div", { class: "mw-stack" }, queryBar, search.results, profile.el);
  const picker = h("select", {
    "aria-label": "run",
    onchange: () => openRun(picker.selectedIndex),
  });
  const title = h("b", { class: "mw-title" });
  const outcome = h("span", { class: "mw-outcome" });
  const model = h("span", { class: "mw-note" });
  const header = h("div", { class: "mw-header" }, picker, title, outcome, model);
  const playerContainer = h("div");
  const viewer = createRoot(el, "mw-card mw-viewer mw-stack");
  viewer.append(header, controls.el, queries, playerContainer);
  viewer.addEventListener("keydown", (event) => controls.handleKey(event));

  /** @param {Player} player */
  function onChange(player) {
    if (player !== controls.player) return;
    controls.update(player);
    outcome.hidden = queries.hidden = Boolean(player.quiz);
    onSeek?.(runIndex, player.step);
  }

  /** @param {number} index */
  function openRun(index, step = 0, isChangesOnly = prefersChangesOnly) {
    playerLifetime.abort();
    playerLifetime = new AbortController();
    runIndex = picker.selectedIndex = Math.min(index, runs.length - 1);
    const whole = runs[runIndex];
    const layout = (isChangesOnly ?? whole.isLarge) ? whole.changesOnly : undefined;
    const run = unpackRun({ ...whole, ...layout });
    changesOnly.checked = Boolean(layout);
    switchLabel.hidden = !whole.changesOnly;
    omission.textContent = layout ? `${layout.omission} hidden` : "";
    const endMarker = run.markers[run.markers.length - 1];
    title.textContent = title.title = run.title;
    outcome.textContent = endMarker.label;
    outcome.dataset.status = endMarker.status;
    model.textContent = run.model && `model: ${run.model}`;
    const getSpeed = () => Number(controls.speed.value);
    const player = new Player(run, {
      signal: playerLifetime.signal,
      getSpeed,
      onChange,
    });
    setChildren(playerContainer, player.el);
    player.diagram.updateLayout();
    controls.player = player;
    player.seekStep(step);
    search.setPlayer(player);
    profile.showRun(run);
    return player;
  }

  return {
    /**
     * @param {Packed<Run>[]} newRuns
     * @param {{index?: number, step?: number, autoplay?: boolean}} [options]
     */
    showRuns(newRuns, { index = 0, step = 0, autoplay = false } = {}) {
      runs = newRuns;
      const labels = runs.map((run, i) => `${i + 1} of ${runs.length}: ${run.title}`);
      setChildren(picker, ...labels.map((label) => h("option", {}, label)));
      picker.hidden = runs.length === 1;
      title.hidden = runs.length > 1;
      const player = openRun(index, step);
      if (autoplay && !prefersReducedMotion()) player.playFrom(0);
    },

    /** Go to `step` exactly, showing the whole run if it is idle. @param {number} index @param {number} step */
    seekTo(index, step) {
      const markers = runs[index]?.changesOnly?.markers;
      const isHidden = step > 0 && !(markers && unpackRows(markers).some((m) => m.step === step));
      if (index !== runIndex || (isHidden && changesOnly.checked))
        openRun(index, step, isHidden ? false : undefined);
      else if (step !== controls.player?.step) controls.player?.seekStep(step);
    },
  };
}
