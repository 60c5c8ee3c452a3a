// Decode a run's packed rows, and its stores as trace/store.py does.

/** @import { Message, Packed, PackedRows, Run, Store, Value } from "./types.d.ts" */

/** The inverse of `_pack_rows` in payload.py. @param {PackedRows} rows @returns {any[]} */
export function unpackRows([keys, templates, rows]) {
  return rows.map((values) => {
    const row = /** @type {any} */ ({ ...templates[values[0]] });
    for (let index = 0; index < keys.length; index++) row[keys[index]] = values[index + 1];
    return row;
  });
}

/** @param {Packed<Run>} run @returns {Run} */
export function unpackRun(run) {
  return { ...run, markers: unpackRows(run.markers), frames: unpackRows(run.frames) };
}

/**
 * Return the entry `ref` of `table` and its bases, oldest first.
 * @template {{base?: number}} T
 * @param {T[]} table @param {number | undefined} ref
 */
function getChain(table, ref) {
  const chain = [];
  for (let next = ref; next !== undefined; next = table[next].base) chain.push(table[next]);
  return chain.reverse();
}

/** @param {Store} store @param {number} snapshot @returns {Message[] | undefined} */
export function getMessages(store, snapshot) {
  const { messages } = store.snapshots[snapshot];
  if (messages === undefined) return;
  /** @type {number[]} */
  let refs = [];
  for (const { parts } of getChain(store.histories, messages)) {
    const [base, [first, ...rest]] = [refs, parts];
    const expandPart = (/** @type {typeof first} */ part) =>
      typeof part === "number" ? [part] : base.slice(...part);
    const extendsBase = Array.isArray(first) && first[0] === 0 && first[1] === base.length;
    if (!extendsBase) refs = parts.flatMap(expandPart);
    else for (const ref of rest.flatMap(expandPart)) refs.push(ref);
  }
  return refs.map((ref) => store.messages[ref]);
}

/** Merge a base value with its extensions. @param {Value[]} parts @returns {unknown} */
function mergeValues(parts) {
  const data = parts.map((part) => part.data);
  if (parts.length === 1) return data[0];
  if (typeof data[0] === "string") return data.join("");
  if (Array.isArray(data[0])) return data.flat();
  /** @type {Map<string, Value[]>} */
  const entries = new Map();
  for (const { data, within = {} } of parts) {
    for (const [key, item] of Object.entries(Object(data))) entries.set(key, [{ data: item }]);
    for (const [key, extension] of Object.entries(within)) entries.get(key)?.push(extension);
  }
  return Object.fromEntries([...entries].map(([key, entry]) => [key, mergeValues(entry)]));
}

/**
 * A JSON reviver that keeps a number's source text if JavaScript would round or reformat it.
 * @param {string} _ @param {unknown} value @param {{source?: string}} [context]
 */
function preserveNumber(_, value, { source } = {}) {
  const isAltered = typeof value === "number" && source && source !== String(value);
  return isAltered ? /** @type {any} */ (JSON).rawJSON(source) : value;
}

/** @type {WeakMap<Store, Value[]>} */
const parsedValues = new WeakMap();

/** @param {Store} store @param {number} ref */
export function getValue(store, ref) {
  const values = parsedValues.get(store) ?? JSON.parse(store.values, preserveNumber);
  parsedValues.set(store, values);
  return mergeValues(getChain(values, ref));
}

/** @param {Store} store @param {number} snapshot @returns {[string, unknown][]} */
export function getFields(store, snapshot) {
  const fields = Object.entries(store.snapshots[snapshot].fields ?? {});
  return fields.map(([name, ref]) => [name, getValue(store, ref)]);
}
