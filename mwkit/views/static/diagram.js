// The hook diagram. Only the columns near the viewport are rendered.

import { createSvg, h, prefersReducedMotion, setChildren } from "./dom.js";
import { Geometry } from "./geometry.js";
import { createBand, createFold, createLabel, createLaneLabel, createMarker } from "./shapes.js";

/** @import { Fold, Run, Span } from "./types.d.ts" */

const OVERSCAN_PIXELS = 300;

export class Diagram {
  /** The text of each marker's badge, by marker index. @type {Map<number | null, string>} */
  badges = new Map();
  /** The badge of each step that matches the search. @type {Map<number | null, string>} */
  #matches = new Map();
  frame = 0;
  /** How to render the frames after `frame`. @type {"visible" | "dimmed" | "hidden"} */
  futureMode = "visible";
  #renderedRange = [0, 0];
  #viewportWidth = 0;
  #arrowId = `mw-arrow-${Math.random().toString(36).slice(2)}`;

  /**
   * @param {Run} run
   * @param {{signal: AbortSignal, onSelect: (frame: number) => void, onLayout?: () => void}} options
   */
  constructor(run, { signal, onSelect, onLayout }) {
    this.run = run;
    this.onSelect = onSelect;
    this.onLayout = onLayout;
    this.collapsedFolds = new Set(run.folds.filter((fold) => fold.isCollapsed));
    this.geometry = new Geometry(run, this.collapsedFolds, 0);
    const findingSteps = new Set(run.findings.flatMap((finding) => finding.steps));
    run.markers.forEach(({ step }, index) => {
      if (step !== null && findingSteps.has(step)) this.badges.set(index, "!");
    });

    this.laneLabels = run.lanes.map(createLaneLabel);
    const laneColumn = h("div", { class: "mw-lanes" }, ...this.laneLabels);
    this.scene = createSvg("g");
    this.token = createSvg("circle", { class: "mw-token", r: 5.5 });
    const arrow = createSvg(
      "marker",
      {
        id: this.#arrowId,
        viewBox: "0 0 8 8",
        refX: 6,
        refY: 4,
        orient: "auto",
        markerWidth: 5,
        markerHeight: 5,
      },
      createSvg("path", { class: "mw-arrow", d: "M0 0 8 4 0 8z" }),
    );
    this.canvas = createSvg("svg", { "aria-hidden": "true" }, arrow, this.scene, this.token);
    this.track = h("div", { class: "mw-track" }, this.canvas);
    const accessibility = { tabindex: 0, role: "group", "aria-label": "hook diagram" };
    this.scroller = h("div", { class: "mw-scroller", ...accessibility }, this.track);
    this.scroller.style.setProperty("--min-track-width", `${this.geometry.width}px`);
    this.el = h("div", { class: "mw-diagram" }, laneColumn, this.scroller);

    this.scroller.addEventListener("scroll", () => {
      const { scrollLeft, scrollTop, clientWidth } = this.scroller;
      const [start, end] = this.#renderedRange;
      this.laneLabels[0].style.marginTop = `${-scrollTop}px`;
      if (scrollLeft < start || scrollLeft + clientWidth > end) this.render();
    });
    // Deferring the layout prevents a ResizeObserver loop. The width can be zero by then, as during
    // a theme switch, and return unobserved to its previous value: so keep the observed width.
    const observer = new ResizeObserver(() => {
      const width = this.scroller.clientWidth;
      if (width && width !== this.#viewportWidth)
        requestAnimationFrame(() => this.updateLayout(width));
    });
    observer.observe(this.scroller);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  get #lastColumn() {
    return this.futureMode === "hidden" ? (this.run.frames[this.frame]?.x ?? -1) : Infinity;
  }

  /** Recompute the geometry. Call this after the diagram is attached to the document. */
  updateLayout(viewportWidth = this.scroller.clientWidth || this.#viewportWidth) {
    this.#viewportWidth = viewportWidth;
    this.geometry = new Geometry(this.run, this.collapsedFolds, viewportWidth, this.#lastColumn);
    const { lanes, width, height } = this.geometry;
    lanes.forEach((lane, index) => {
      this.laneLabels[index].style.height = `${lane.height}px`;
    });
    Object.assign(this.track.style, { width: `${width}px`, height: `${height}px` });
    this.#scrollToFrame();
    this.render();
    this.onLayout?.();
  }

  /** @param {Map<number | null, string>} matches */
  setMatches(matches) {
    this.#matches = matches;
    this.render();
  }

  /** @param {Fold[]} folds @param {boolean} isCollapsed */
  setCollapsed(folds, isCollapsed) {
    for (const fold of folds) this.collapsedFolds[isCollapsed ? "add" : "delete"](fold);
    this.updateLayout();
  }

  /** @param {number} frame @param {number} animationMs Applies to a move to an adjacent frame. */
  goToFrame(frame, animationMs = 0) {
    const previous = this.frame;
    this.frame = frame;
    const x = this.run.frames[frame]?.x;
    const enclosing = [...this.collapsedFolds].filter((fold) => fold.x0 <= x && x < fold.x1);
    if (enclosing.length || this.futureMode === "hidden") this.setCollapsed(enclosing, false);
    else {
      this.#scrollToFrame();
      this.render();
    }
    const path = this.geometry.getEdgePath(Math.max(previous, frame));
    for (const animation of this.token.getAnimations()) animation.cancel();
    if (path && animationMs && Math.abs(frame - previous) === 1 && !prefersReducedMotion()) {
      this.token.style.offsetPath = `path("${path.d}")`;
      const direction = frame > previous ? "normal" : "reverse";
      const keyframes = { offsetDistance: ["0%", "100%"], opacity: [1, 1] };
      this.token.animate(keyframes, { duration: animationMs, direction, easing: "ease-in-out" });
      this.scene.querySelector(".mw-cursor")?.animate({ opacity: [0, 0] }, animationMs);
    }
  }

  #scrollToFrame() {
    const { scroller, geometry, run } = this;
    const frame = run.frames[Math.max(0, this.frame)];
    const [x, { y }] = [geometry.toPixel(frame.x), geometry.lanes[run.markers[frame.marker].lane]];
    const { scrollLeft, scrollTop, clientHeight } = scroller;
    if (x < scrollLeft + 30 || x > scrollLeft + this.#viewportWidth - 60) {
      scroller.scrollLeft = x - this.#viewportWidth / 3;
    }
    if (y < scrollTop + 20 || y > scrollTop + clientHeight - 26) {
      scroller.scrollTop = y - clientHeight / 2;
    }
  }

  render() {
    const { run, geometry, futureMode } = this;
    const { scrollLeft } = this.scroller;
    const start = Math.max(0, scrollLeft - OVERSCAN_PIXELS);
    const end = Math.min(geometry.width, scrollLeft + this.#viewportWidth + OVERSCAN_PIXELS);
    this.#renderedRange = [start, end < geometry.width ? end : Infinity];
    const [low, high] = [geometry.toColumn(start), geometry.toColumn(end)];
    const current = run.frames[this.frame];
    const lastColumn = this.#lastColumn;
    const isInRange = (/** @type {Span} */ { x0, x1 }) =>
      x1 >= low && x0 <= high && x0 < lastColumn + 0.1;
    /** @template {Span} S @param {S} span @returns {S} */
    const clipSpan = (span) => ({ ...span, x1: Math.min(span.x1, lastColumn + 1.5) });

    const scene = document.createDocumentFragment();
    for (const band of run.bands) {
      if (isInRange(band) && !geometry.isHidden(band))
        scene.append(createBand(clipSpan(band), geometry));
    }
    geometry.lanes.forEach(({ y, height }, index) => {
      const gridline = { class: "mw-gridline", d: `M${start},${y}H${end}` };
      const { kind, note } = run.lanes[index];
      if (kind !== "agent" && height) scene.append(createSvg("path", gridline));
      if (note && height) scene.append(createLabel("mw-label mw-lane-note", 8, y + 4, note));
    });
    for (const fold of run.folds.filter(isInRange)) {
      const isCollapsed = geometry.findFold(fold.x0) === fold;
      if (!isCollapsed && (fold.kind === "repeats" || geometry.isHidden(fold))) continue;
      const element = scene.appendChild(createFold(clipSpan(fold), geometry, isCollapsed));
      element.addEventListener("click", () => this.setCollapsed([fold], !isCollapsed));
    }
    run.frames.forEach(({ x }, index) => {
      if (index && x >= low && run.frames[index - 1].x <= high && x <= lastColumn) {
        this.#appendEdge(index, scene);
      }
    });
    run.markers.forEach((marker, index) => {
      if (!isInRange(marker) || geometry.isHidden(marker)) return;
      const badge =
        futureMode === "hidden"
          ? undefined
          : (this.#matches.get(marker.step) ?? this.badges.get(index));
      const options = { isCurrent: current?.marker === index, badge, lastColumn };
      const element = scene.appendChild(createMarker(marker, geometry, options));
      element.classList.toggle("mw-future", futureMode === "dimmed" && marker.x0 > current.x);
      element.addEventListener("click", () => this.onSelect(marker.frame));
    });
    const marker = run.markers[current?.marker];
    if (marker && marker.x1 > marker.x0 && !geometry.findFold(current.x)) {
      const position = { cx: geometry.toPixel(current.x), cy: geometry.lanes[marker.lane].y + 9 };
      scene.append(createSvg("circle", { class: "mw-cursor", ...position, r: 4.5 }));
    }

    const width = Math.max(0, end - start);
    this.canvas.setAttribute("viewBox", `${start} 0 ${width} ${geometry.height}`);
    const box = { left: `${start}px`, width: `${width}px`, height: `${geometry.height}px` };
    Object.assign(this.canvas.style, box);
    setChildren(this.scene, scene);
  }

  /** @param {number} index @param {DocumentFragment} scene */
  #appendEdge(index, scene) {
    const path = this.geometry.getEdgePath(index);
    if (!path) return;
    const { edge: kind, edgeLabel: label } = this.run.frames[index - 1];
    const isDimmed = this.futureMode === "dimmed" && index > this.frame;
    const attributes = {
      class: `mw-edge mw-edge-${kind}${isDimmed ? " mw-future" : ""}`,
      "marker-end": kind === "jump" && `url(#${this.#arrowId})`,
    };
    scene.append(createSvg("path", { ...attributes, d: path.d }));
    if (label && path.labelPosition) {
      scene.append(createLabel("mw-jump-label", ...path.labelPosition, label));
    }
  }
}
