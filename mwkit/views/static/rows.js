// Render the contents of the inspector's panes: texts, diffs, snapshots and code.

import { diffWords } from "./diff.js";
import { createButton, h, setChildren } from "./dom.js";
import { getFields, getMessages, getValue } from "./store.js";

/** @import { Child } from "./dom.js" */
/** @import { Frame, Message, PromptPart, Row, Source, Store } from "./types.d.ts" */

const INITIAL_MESSAGE_COUNT = 12;
const MESSAGE_PAGE_SIZE = 200;
const PREVIEW_LENGTH = 240;
const PROMPT_PART_LENGTH = 70;
const DIFF_CONTEXT_LENGTH = 40;

/** @param {string} label @param {Child[]} content */
function createRow(label, ...content) {
  const key = label && h("span", { class: "mw-key" }, label);
  return h("div", { class: "mw-row" }, key, h("span", { class: "mw-value" }, ...content));
}

/** @param {string} text */
export function createNote(text) {
  return h("div", { class: "mw-note" }, text);
}

/** Return a link that replaces itself with content. @param {string} text @param {() => Child[]} render */
export function createExpander(text, render) {
  const container = h("span", { tabindex: -1 });
  const expand = () => {
    setChildren(container, ...render());
    container.focus({ preventScroll: true });
  };
  container.append(createButton({ class: "mw-link", onclick: expand }, text));
  return container;
}

/**
 * Show the first `headLength` and the last `tailLength` characters, and a link to the rest.
 * @param {string} text
 */
function renderText(text, headLength = PREVIEW_LENGTH, tailLength = 0) {
  const end = text.length - tailLength;
  if (end - headLength <= 40) return [text];
  const label = tailLength
    ? `… ${(end - headLength).toLocaleString("en")} characters …`
    : "… show all";
  const expander = createExpander(label, () => [text.slice(headLength, end)]);
  return [text.slice(0, headLength), expander, text.slice(end)];
}

/** @param {string} before @param {string} after */
function renderDiff(before, after) {
  return diffWords(before, after).map(([kind, text], index) => {
    const content =
      kind === "same"
        ? renderText(text, index ? DIFF_CONTEXT_LENGTH : 0, DIFF_CONTEXT_LENGTH)
        : renderText(text);
    return h(kind === "added" ? "ins" : kind === "removed" ? "del" : "span", {}, ...content);
  });
}

/** @param {Row[]} rows @param {Store} beforeStore @param {Store} afterStore */
export function renderRows(rows, beforeStore, afterStore = beforeStore) {
  return rows.map(([kind, label, after, before]) => {
    if (kind !== "diff") {
      const className = kind === "error" && "mw-error-text";
      return createRow(label, h("span", { class: className }, ...renderText(String(after))));
    }
    const values = [before, after].map((content, side) =>
      typeof content === "number" ? getValue(side ? afterStore : beforeStore, content) : content,
    );
    // Strings are quoted beside other types, so that "5" differs from 5.
    const isText = [before, after].every((c, i) => c === null || typeof values[i] === "string");
    const [oldText, newText] = [before, after].map((content, side) =>
      content === null ? "" : isText ? String(values[side]) : JSON.stringify(values[side]),
    );
    return createRow(label, ...renderDiff(oldText, newText));
  });
}

/** @param {Message[]} messages @param {number} count @returns {Child[]} */
function renderMessages(messages, count) {
  const earlier = messages.slice(0, -count);
  const renderEarlier = () => renderMessages(earlier, MESSAGE_PAGE_SIZE);
  return [
    earlier.length > 0 && createExpander(`${earlier.length} earlier…`, renderEarlier),
    ...messages
      .slice(-count)
      .map(([role, text, metadata]) =>
        createRow(
          role,
          ...renderText(text),
          " ",
          metadata && createExpander("more", () => [metadata]),
        ),
      ),
  ];
}

/** @param {[string, any]} field */
function renderField([name, value]) {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  /** @type {unknown[]} */
  const toolNames =
    name === "tools" && Array.isArray(value) ? value.map((tool) => tool?.function?.name) : [];
  if (!toolNames.length || !toolNames.every(Boolean)) return createRow(name, ...renderText(text));
  const schemas = createExpander("schemas", () => [text]);
  return createRow(name, `${toolNames.join(", ")} `, schemas);
}

/** @param {PromptPart[]} prompt @param {unknown} content The prompt's text or content blocks. */
function renderPrompt(prompt, content) {
  const partLength = prompt.length > 1 ? PROMPT_PART_LENGTH : PREVIEW_LENGTH;
  const parts = prompt.map(({ author, text }) =>
    h(
      "div",
      { class: "mw-prompt-part" },
      h("b", {}, author),
      " ",
      ...renderText(text.trim(), partLength),
    ),
  );
  const renderContent = () => [typeof content === "string" ? content : JSON.stringify(content)];
  const isExact = prompt.length === 1 && prompt[0].text.trim() === content;
  return [
    createRow("system_prompt", !isExact && createExpander("as sent", renderContent)),
    ...parts,
  ];
}

/**
 * @param {Store} store @param {number | null | undefined} snapshot
 * @param {{showCount?: boolean, prompt?: PromptPart[]}} [options]
 */
export function renderSnapshot(store, snapshot, { showCount = true, prompt = [] } = {}) {
  if (snapshot == null) return [];
  const [messages, fields] = [getMessages(store, snapshot), getFields(store, snapshot)];
  const rows = [
    ...fields
      .filter(([name]) => name === "system_prompt")
      .flatMap((field) => (prompt.length ? renderPrompt(prompt, field[1]) : [renderField(field)])),
    showCount && messages && createNote(`messages (${messages.length})`),
    ...renderMessages(messages ?? [], INITIAL_MESSAGE_COUNT),
    ...fields.filter(([name]) => name !== "system_prompt").map(renderField),
  ];
  return rows.some(Boolean) ? rows : [createRow("", "nothing")];
}

/** @param {Store} store @param {Frame["details"]} details */
export function renderDetails(store, details) {
  return details.flatMap(([title, content]) => [
    createNote(title),
    ...(typeof content === "number"
      ? renderSnapshot(store, content, { showCount: false })
      : renderRows(Array.isArray(content) ? content : [["text", "", content, null]], store)),
  ]);
}

/** @param {Source} source @param {number | null} activeLine A line number in the file. */
export function renderCode([, firstLine, html], activeLine) {
  if (!html) return createNote("The source is not available.");
  const lines = html
    .trimEnd()
    .split("\n")
    .map((lineHtml, index) => {
      const line = h("div", { class: firstLine + index === activeLine && "mw-active" });
      line.innerHTML = lineHtml; // Pygments has escaped the code.
      line.style.setProperty("--indent", `${line.textContent.search(/\S|$/)}ch`);
      return line;
    });
  return h("div", { class: "mw-code" }, ...lines);
}
