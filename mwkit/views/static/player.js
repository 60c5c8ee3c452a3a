// The playback state of one run, and the components that display it.

import { Diagram } from "./diagram.js";
import { h, setChildren } from "./dom.js";
import { renderFindings } from "./findings.js";
import { Inspector } from "./inspector.js";
import { Overview } from "./overview.js";
import { Quiz } from "./predict.js";
import { createLegend } from "./shapes.js";

/** @import { Run } from "./types.d.ts" */

const FRAME_DURATION_MS = 1000;
const STEP_ANIMATION_MS = 250;
const LONG_RUN_FRAME_COUNT = 60;

export class Player {
  /** The current frame, or -1 before the first question of Predict mode. */
  frame = 0;
  isPlaying = false;
  /** @type {Quiz | undefined} */
  quiz;
  #timer = 0;

  /**
   * @param {Run} run With the whole layout, or with that of changes only.
   * @param {{signal: AbortSignal, getSpeed: () => number, onChange: (player: Player) => void}} options
   */
  constructor(run, { signal, getSpeed, onChange }) {
    this.run = run;
    this.getSpeed = getSpeed;
    this.onChange = onChange;
    const { frames, markers, findings } = run;
    /** The first frame of each step. A hidden step has none. @type {number[]} */
    this.stepFrames = new Array(run.stepCount);
    for (const { step, frame } of markers) if (step !== null) this.stepFrames[step] = frame;
    const findingFrames = new Set(
      findings.flatMap(({ steps }) => steps.map((i) => this.stepFrames[i])),
    );
    const indexes = [...frames.keys()];
    this.changeFrames = indexes.filter((i) => frames[i].status === "changed");
    this.errorFrames = indexes.filter((i) => frames[i].status === "error" || findingFrames.has(i));
    this.isLong = frames.length > LONG_RUN_FRAME_COUNT;

    const onSelect = (/** @type {number} */ frame) => this.quiz || this.seekFrame(frame);
    this.diagram = new Diagram(run, { signal, onSelect, onLayout: () => onChange(this) });
    this.overview = new Overview(run, this.changeFrames, this.errorFrames, onSelect);
    this.legend = h("div", { class: "mw-legend" }, ...createLegend(markers));
    this.caption = h("div", { class: "mw-caption" });
    this.inspector = new Inspector();
    this.el = h(
      "div",
      { class: "mw-stack" },
      this.isLong && this.overview.el,
      this.diagram.el,
      this.legend,
      this.caption,
      renderFindings(run, (step) => this.seekStep(step)),
      this.inspector.el,
    );
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
  }

  /** The index in `run.steps`. The end of the run maps to the last step. */
  get step() {
    const { frames, markers } = this.run;
    const { step } = markers[frames[Math.max(0, this.frame)].marker];
    return step ?? Math.max(0, this.stepFrames.length - 1);
  }

  /** Stop playback and go to `frame`. @param {number} frame */
  seekFrame(frame, animationMs = 0) {
    clearTimeout(this.#timer);
    this.isPlaying = false;
    this.#showFrame(Math.max(0, Math.min(frame, this.run.frames.length - 1)), animationMs);
  }

  /**
   * Go to the frame of `step` that follows `callCount` nested calls, or to the next visible step.
   * @param {number} step
   */
  seekStep(step, callCount = 0) {
    const { frames } = this.run;
    const first = this.stepFrames.find((frame, index) => index >= step && frame !== undefined);
    if (first === undefined) return this.seekFrame(Infinity);
    const ownFrames = [...frames.keys()].filter((i) => frames[i].marker === frames[first].marker);
    this.seekFrame(ownFrames[callCount] ?? first);
  }

  /** @param {number} offset */
  seekBy(offset) {
    this.seekFrame(this.frame + offset, STEP_ANIMATION_MS);
  }

  /** Go to the next of `frames`, wrapping around at the end. @param {number[]} frames */
  seekNext(frames) {
    this.seekFrame(frames.find((frame) => frame > this.frame) ?? frames[0] ?? this.frame);
  }

  togglePlayback() {
    if (this.isPlaying) this.seekFrame(this.frame);
    else this.playFrom((this.frame + 1) % this.run.frames.length);
  }

  /** @param {number} frame */
  playFrom(frame) {
    const duration = FRAME_DURATION_MS / this.getSpeed();
    this.isPlaying = frame < this.run.frames.length - 1;
    this.#showFrame(frame, duration * 0.55);
    if (this.isPlaying) this.#timer = window.setTimeout(() => this.playFrom(frame + 1), duration);
  }

  toggleFolds() {
    const { folds } = this.run;
    const preferred = folds.filter((fold) => fold.kind !== "round");
    if (this.diagram.collapsedFolds.size) this.diagram.setCollapsed(folds, false);
    else this.diagram.setCollapsed(preferred.length ? preferred : folds, true);
  }

  togglePredict() {
    const revealFrame = (/** @type {number} */ frame) =>
      this.#showFrame(frame, STEP_ANIMATION_MS * 2);
    this.quiz?.el.remove();
    this.quiz = this.quiz ? undefined : new Quiz(this.run, revealFrame);
    this.el.classList.toggle("mw-predicting", Boolean(this.quiz));
    // A legend of this run's shapes would reveal a later error, pause or jump.
    setChildren(this.legend, ...createLegend(this.quiz ? undefined : this.run.markers));
    const start = this.frame > 0 ? (this.frame + 1) % this.run.frames.length : 0;
    this.seekFrame(this.frame);
    if (this.quiz) {
      this.caption.before(this.quiz.el);
      this.quiz.askQuestion(start);
    } else this.diagram.updateLayout();
  }

  /** @param {number} index @param {number} animationMs */
  #showFrame(index, animationMs) {
    this.frame = index;
    const { frames, markers, stores, prompts, texts } = this.run;
    this.diagram.futureMode = this.quiz ? "hidden" : index > 0 ? "dimmed" : "visible";
    this.diagram.goToFrame(index, animationMs);
    this.overview.setCursor(Math.max(0, index));
    this.caption.hidden = this.inspector.el.hidden = index < 0;
    if (index >= 0) {
      let frame = frames[index];
      const marker = markers[frame.marker];
      // The caption of a step that has not returned yet names its next call, which is the answer.
      if (this.quiz && marker.x1 > frame.x) {
        frame = { ...frame, caption: "has control.", details: [], line: null };
      }
      const subject = marker.hook === "model" ? `The model (${marker.name})` : marker.name;
      // Screen readers announce manual navigation only.
      this.caption.ariaLive = this.isPlaying ? "off" : "polite";
      setChildren(this.caption, h("b", {}, subject), ` ${frame.caption}`);
      const parts = prompts[marker.step ?? -1] ?? [];
      const prompt = parts.map(([author, text]) => ({ author, text: texts[text] }));
      this.inspector.showFrame(stores[marker.trace], frame, marker, prompt);
    }
    this.onChange(this);
  }
}
