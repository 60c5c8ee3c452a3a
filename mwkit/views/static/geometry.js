// Convert columns and lanes to pixels, with collapsed folds compressed. No DOM access.

/** @import { Fold, Run, Span } from "./types.d.ts" */

const MIN_COLUMN_WIDTH = 23;
const MAX_COLUMN_WIDTH = 60;
const COLLAPSED_COLUMNS = 3.5;
const LANE_HEIGHT = 40;
const COMPACT_LANE_HEIGHT = 34;
const HEADER_HEIGHT = 64;

export class Geometry {
  /**
   * @param {Run} run @param {Set<Fold>} collapsedFolds @param {number} availableWidth In pixels.
   * @param {number} lastColumn A sub-agent that starts after this column gets no lanes.
   */
  constructor(run, collapsedFolds, availableWidth, lastColumn = Infinity) {
    this.run = run;
    /** The outermost collapsed folds, from left to right. @type {Fold[]} */
    this.folds = [];
    /** The cumulative number of columns that those folds remove. @type {number[]} */
    this.offsets = [];
    for (const fold of [...collapsedFolds].sort((a, b) => a.x0 - b.x0 || b.x1 - a.x1)) {
      if (fold.x0 < (this.folds.at(-1)?.x1 ?? 0)) continue;
      this.folds.push(fold);
      this.offsets.push((this.offsets.at(-1) ?? 0) + fold.x1 - fold.x0 - COLLAPSED_COLUMNS);
    }
    const columnCount = run.width - (this.offsets.at(-1) ?? 0);
    const fittedWidth = Math.min(MAX_COLUMN_WIDTH, availableWidth / columnCount);
    this.columnWidth = Math.max(MIN_COLUMN_WIDTH, fittedWidth);
    this.width = Math.floor(columnCount * this.columnWidth);

    const agents = run.folds.filter(
      (fold) =>
        fold.kind === "agent" && fold.x0 <= lastColumn && (this.findFold(fold.x0) ?? fold) === fold,
    );
    const visible = new Set([0, ...agents.map((fold) => fold.header)]);
    const expanded = new Set([
      0,
      ...agents.filter((f) => !collapsedFolds.has(f)).map((f) => f.header),
    ]);
    const laneHeight =
      run.lanes.filter((lane) => !lane.isHidden).length > 12 ? COMPACT_LANE_HEIGHT : LANE_HEIGHT;
    this.height = 0;
    this.lanes = run.lanes.map(({ kind, header, isHidden }) => {
      let height =
        kind === "agent" ? HEADER_HEIGHT : kind === "tools" ? LANE_HEIGHT + 2 : laneHeight;
      if (isHidden || !expanded.has(header)) {
        height = kind === "agent" && visible.has(header) ? COMPACT_LANE_HEIGHT : 0;
      }
      const top = this.height;
      this.height += height;
      return { top, height, y: kind === "agent" ? top + height - 7 : top + 15 };
    });
    /** The bottom edge of each agent's lanes, by header lane. */
    this.bottoms = new Map(
      run.lanes.map(({ header }, i) => [header, this.lanes[i].top + this.lanes[i].height]),
    );
  }

  /** Return the index of the last collapsed fold that starts at or before `x`. @param {number} x */
  #bisectFolds(x) {
    let [low, high] = [0, this.folds.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.folds[middle].x0 <= x) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }

  /** Return the collapsed fold that contains column `x`. @param {number} x */
  findFold(x) {
    const fold = this.folds[this.#bisectFolds(x)];
    return fold && x < fold.x1 ? fold : undefined;
  }

  /** Return whether one collapsed fold contains all of `span`. @param {Span} span */
  isHidden({ x0, x1 }) {
    return x1 <= (this.findFold(x0)?.x1 ?? -1);
  }

  /** @param {number} x */
  toPixel(x) {
    const index = this.#bisectFolds(x);
    const fold = this.folds[index];
    if (!fold) return x * this.columnWidth;
    const remaining = Math.max(0, (fold.x1 - x) / (fold.x1 - fold.x0)) * COLLAPSED_COLUMNS;
    return (Math.max(x, fold.x1) - this.offsets[index] - remaining) * this.columnWidth;
  }

  /** The inverse of `toPixel`. @param {number} pixel */
  toColumn(pixel) {
    let [low, high] = [0, this.run.width];
    while (high - low > 0.01) {
      const middle = (low + high) / 2;
      if (this.toPixel(middle) < pixel) low = middle;
      else high = middle;
    }
    return low;
  }

  /**
   * Return the SVG path of the edge into frame `index`, and the position of its label.
   * @param {number} index @returns {{d: string, labelPosition?: [number, number]} | undefined}
   */
  getEdgePath(index) {
    const { frames, markers } = this.run;
    const [source, target] = [frames[index - 1], frames[index]];
    if (!source || !target) return;
    const [sourceFold, targetFold] = [this.findFold(source.x), this.findFold(target.x)];
    if (sourceFold && targetFold) return;
    const waypoints = [
      [source.x, markers[source.marker].lane],
      ...source.waypoints,
      [target.x, markers[target.marker].lane],
    ].filter(([x]) => !this.findFold(x));
    // An edge into or out of a fold continues horizontally to the fold's boundary.
    if (sourceFold) waypoints.unshift([sourceFold.x1, waypoints[0][1]]);
    if (targetFold) waypoints.push([targetFold.x0, waypoints[waypoints.length - 1][1]]);
    const points = waypoints.map(([x, lane]) => [this.toPixel(x), this.lanes[lane].y]);
    if (source.edge !== "jump") return { d: `M${points.join("L")}` };
    const [[x0, y0], [x1, y1]] = [points[0], points[points.length - 1]];
    const peak = Math.min(y0, y1) - 19;
    const radius = Math.min(28, (x1 - x0) / 2);
    const ascent = `M${x0},${y0}Q${x0},${peak} ${x0 + radius},${peak}`;
    const d = `${ascent}H${x1 - radius}Q${x1 - 12},${peak} ${x1 - 7},${y1 - 8}`;
    return { d, labelPosition: sourceFold || targetFold ? undefined : [(x0 + x1) / 2, peak - 4] };
  }
}
