// The diagrams of two runs, the list of their differences, and an inspector for the selected one.

import { Diagram } from "./diagram.js";
import { createButton, createRoot, h } from "./dom.js";
import { Pane } from "./inspector.js";
import { createNote, renderDetails, renderRows, renderSnapshot } from "./rows.js";
import { unpackRun } from "./store.js";

/** @import { Comparison, Difference, Run } from "./types.d.ts" */

const SIDES = ["Before", "After"];
const SIGNS = { added: "+", removed: "−", changed: "Δ" };
const PAGE_SIZE = 100;

/** @param {HTMLElement} el @param {Comparison} comparison @param {{signal: AbortSignal}} options */
export function mountComparison(el, { headline, differences, ...data }, { signal }) {
  const runs = data.runs.map(unpackRun);
  /** The index of each difference's marker in each run. The input has none. */
  const markerIndexes = runs.map(({ markers }, side) => {
    const indexes = [...markers.keys()].filter((i) => markers[i].status !== "skipped");
    return differences.map(({ steps }) => indexes[steps[side] ?? -1] ?? null);
  });
  const diagrams = runs.map((run, side) => {
    const onSelect = (/** @type {number} */ frame) => {
      const index = markerIndexes[side].indexOf(run.frames[frame].marker);
      if (index >= 0) selectDifference(index);
    };
    const diagram = new Diagram(run, { signal, onSelect });
    diagram.badges = new Map(differences.map((d, i) => [markerIndexes[side][i], SIGNS[d.status]]));
    return diagram;
  });
  const panes = [new Pane("before"), new Pane("after")];
  const diffPane = new Pane("difference");
  const tableBody = h("tbody");
  const nextPage = createButton({ class: "mw-link", onclick: appendPage });
  const list = h(
    "div",
    { class: "mw-differences", tabindex: 0, role: "group", "aria-label": "differences" },
    h("table", {}, tableBody),
    nextPage,
  );

  function appendPage() {
    const start = tableBody.rows.length;
    const page = differences.slice(start, start + PAGE_SIZE);
    tableBody.append(...page.map((d, i) => renderDifference(d, () => selectDifference(start + i))));
    const remaining = differences.length - tableBody.rows.length;
    nextPage.textContent = `Show more (${remaining.toLocaleString("en")} left)`;
    nextPage.hidden = !remaining;
  }

  /** @param {number} index */
  function selectDifference(index) {
    const { rows, status, summaries } = differences[index];
    while (tableBody.rows.length <= index) appendPage();
    const row = tableBody.rows[index];
    tableBody.querySelector(".mw-active")?.classList.remove("mw-active");
    row.classList.add("mw-active");
    if (Math.abs(row.offsetTop - list.scrollTop - list.clientHeight / 2) > list.clientHeight / 2) {
      list.scrollTop = row.offsetTop;
    }
    const stores = runs.map((run, side) => {
      const marker = markerIndexes[side][index];
      const frame = marker === null ? -1 : run.markers[marker].frame;
      diagrams[side].goToFrame(frame);
      const isAbsent = marker === null && status !== "changed";
      const content = isAbsent ? [createNote("Not in this run.")] : renderStep(run, marker);
      panes[side].setContent(SIDES[side], "", content);
      return run.stores[run.markers[marker ?? -1]?.trace ?? 0];
    });
    const summary = createNote(
      status === "changed"
        ? "The messages that differ are shown at earlier steps."
        : `${status}: ${summaries.join("") || "a hook that changed nothing"}`,
    );
    diffPane.setContent(
      "Difference",
      "",
      rows.length ? renderRows(rows, stores[0], stores[1]) : [summary],
    );
  }

  const inspector = h("div", { class: "mw-inspector" }, diffPane.el, ...panes.map((p) => p.el));
  createRoot(el, "mw-card mw-comparison mw-stack").append(
    h("div", { class: "mw-caption" }, headline),
    ...(differences.length ? [list, inspector] : []),
    ...diagrams.flatMap((diagram, side) => [
      h("div", { class: "mw-title" }, h("b", {}, SIDES[side]), ` ${runs[side].title}`),
      diagram.el,
    ]),
  );
  for (const diagram of diagrams) {
    diagram.frame = -1;
    diagram.updateLayout();
  }
  if (differences.length) selectDifference(0);
}

/** @param {Difference} difference @param {() => void} onclick */
function renderDifference({ status, title, summaries: [before, after], has_effect }, onclick) {
  const summary =
    status === "changed" && before !== after
      ? [before, after].map((text) => text || "changed nothing").join(" → ")
      : after || before;
  return h(
    "tr",
    { class: `mw-difference-${status}` },
    h("td", {}, `${SIGNS[status]} ${status}`),
    h("td", {}, createButton({ class: "mw-link", onclick }, title)),
    h("td", {}, !has_effect && h("span", { class: "mw-note" }, "no effect "), summary),
  );
}

/**
 * Render all that a step received and did. A null `marker` selects the input of the run.
 * @param {Run} run @param {number | null} marker
 */
function renderStep({ markers, frames, stores, initialState }, marker) {
  if (marker === null) return renderSnapshot(stores[0], initialState);
  const { trace, request } = markers[marker];
  const ownFrames = frames.filter((frame) => frame.marker === marker);
  const details = ownFrames.flatMap((frame) => frame.details);
  return [
    ...renderDetails(stores[trace], details),
    createNote(request === null ? "state" : "was sent"),
    ...renderSnapshot(stores[trace], request ?? ownFrames.at(-1)?.state),
  ];
}
