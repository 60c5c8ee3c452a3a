// Predict mode: ask which step runs next, explain the answer and keep the score.

import { createButton, h, ignoreDoubleClick, setChildren } from "./dom.js";
import { unpackRows } from "./store.js";

/** @import { Question, Run } from "./types.d.ts" */

/**
 * Each button is replaced by another when it is clicked, so a double click must count once.
 * @param {string} className @param {string} label @param {() => void} action
 */
function createQuizButton(className, label, action) {
  return createButton({ class: className, onclick: ignoreDoubleClick(action) }, label);
}

export class Quiz {
  el = h("div", { class: "mw-quiz", role: "group", "aria-label": "prediction" });
  correctCount = 0;
  answerCount = 0;

  /** @param {Run} run @param {(frame: number) => void} revealFrame Shows the run up to a frame. */
  constructor(run, revealFrame) {
    /** @type {Question[]} */
    this.questions = unpackRows(run.questions);
    this.revealFrame = revealFrame;
  }

  /** Ask about the first step that starts at or after frame `start`. @param {number} start */
  askQuestion(start) {
    const question = this.questions.find(({ frame }) => frame >= start) ?? this.questions[0];
    this.revealFrame(question.frame - 1);
    this.#setContent(
      h("b", {}, question.frame === 0 ? "What runs first?" : "What runs next?"),
      question.choices.map((choice, i) =>
        createQuizButton("mw-choice", choice, () => this.#submitAnswer(question, i)),
      ),
    );
  }

  /** @param {Question} question @param {number} choice */
  #submitAnswer({ frame, choices, answer, explanation }, choice) {
    const isCorrect = choice === answer;
    this.answerCount += 1;
    this.correctCount += Number(isCorrect);
    this.revealFrame(frame);
    const feedback = isCorrect
      ? h("b", { class: "mw-correct" }, `✓ Right: ${choices[answer]}.`)
      : h("b", { class: "mw-incorrect" }, `✕ The answer is: ${choices[answer]}.`);
    const restart = () => {
      this.correctCount = this.answerCount = 0;
      this.askQuestion(0);
    };
    const next =
      frame === this.questions.at(-1)?.frame
        ? createQuizButton("mw-primary", "Try again", restart)
        : createQuizButton("mw-primary", "Next question", () => this.askQuestion(frame + 1));
    this.#setContent(h("span", { role: "status" }, feedback, ` ${explanation}`), [next]);
  }

  /** @param {HTMLElement} text @param {HTMLButtonElement[]} buttons */
  #setContent(text, buttons) {
    const score = h(
      "span",
      { class: "mw-score" },
      `score ${this.correctCount} of ${this.answerCount}`,
    );
    setChildren(this.el, h("div", {}, text), h("div", { class: "mw-toolbar" }, ...buttons, score));
    buttons[0].focus({ preventScroll: true });
  }
}
