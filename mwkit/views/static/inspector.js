// The panes under the diagram: the step's code or request, its effect, and the current state.

import { h, setChildren } from "./dom.js";
import { createNote, renderCode, renderDetails, renderSnapshot } from "./rows.js";

/** @import { Child } from "./dom.js" */
/** @import { Frame, Marker, PromptPart, Store } from "./types.d.ts" */

export class Pane {
  /** @param {string} name */
  constructor(name) {
    this.title = h("div", { class: "mw-pane-title" });
    this.body = h("div", { class: "mw-pane-body", tabindex: 0, role: "group", "aria-label": name });
    this.el = h("div", { class: "mw-pane" }, this.title, this.body);
    // The pane grows with its content but never shrinks, which limits reflow during playback.
    const observer = new ResizeObserver(([{ borderBoxSize }]) => {
      const height = borderBoxSize[0].blockSize;
      if (height) this.body.style.minHeight = `${height}px`;
    });
    observer.observe(this.body);
  }

  /**
   * Replace the content, and scroll to the active line or the first changed word.
   * @param {string} title @param {string} subtitle @param {Child[]} content
   */
  setContent(title, subtitle, content) {
    const { body } = this;
    setChildren(this.title, title, h("span", {}, subtitle));
    setChildren(body, ...content);
    const target = body.querySelector(".mw-active, ins, del");
    const top = target instanceof HTMLElement ? target.offsetTop : 0;
    body.scrollTop = top > body.clientHeight - 36 ? top - body.clientHeight / 2 : 0;
  }
}

export class Inspector {
  input = new Pane("code or request");
  effect = new Pane("what this step did");
  state = new Pane("state");
  el = h("div", { class: "mw-inspector" }, this.input.el, this.effect.el, this.state.el);

  /** @param {Store} store @param {Frame} frame @param {Marker} marker @param {PromptPart[]} prompt */
  showFrame(store, frame, marker, prompt = []) {
    if (marker.source !== null) {
      const [file, line] = store.sources[marker.source];
      const code = renderCode(store.sources[marker.source], frame.line);
      this.input.setContent("Code", file && `${file}, line ${frame.line ?? line}`, [code]);
    } else if (marker.request !== null) {
      const request = renderSnapshot(store, marker.request, { prompt });
      this.input.setContent(`Sent to the ${marker.hook}`, "", request);
    } else this.input.setContent("Code", "", [createNote("No hook runs here.")]);
    this.effect.setContent(
      marker.shape === "end" ? "How it ended" : "What this step did",
      marker.ms === null ? "" : `${marker.ms} ms`,
      renderDetails(store, frame.details),
    );
    this.state.setContent("State now", "", renderSnapshot(store, frame.state));
  }
}
