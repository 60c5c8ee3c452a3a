// The JSON that Python sends to the browser. views/view.py and views/payload.py document the fields.

export type Status = "ok" | "changed" | "error" | "paused" | "running" | "skipped";
export type Span = { x0: number; x1: number };

export type Lane = {
  label: string;
  kind: "agent" | "middleware" | "model" | "tools";
  header: number;
  note: string;
  isHidden: boolean;
};

export type Marker = Span & {
  hook: string;
  name: string;
  shape: "dot" | "bar" | "box" | "end";
  status: Status;
  lane: number;
  label: string;
  labelBounds: [number, number];
  summary: string;
  origin: "replayed" | "stale" | "overridden" | "live" | null;
  source: number | null;
  request: number | null;
  ms: number | null;
  step: number | null;
  trace: number;
  frame: number;
};

export type Band = Span & {
  hook: string;
  label: string;
  header: number;
  isSkipped: boolean;
  parallelCount: number;
};

export type Fold = Span & {
  kind: "round" | "agent" | "repeats";
  label: string;
  header: number;
  isCollapsed: boolean;
};

/** A text, an index into the store's values, or null for an absent side of a diff. */
export type Content = string | number | null;
export type Row = [kind: "text" | "error" | "diff", label: string, after: Content, before: Content];

export type Frame = {
  marker: number;
  x: number;
  caption: string;
  status: Status;
  state: number | null;
  line: number | null;
  details: [title: string, textSnapshotOrRows: string | number | Row[]][];
  edge: "flow" | "error" | "paused" | "jump";
  edgeLabel: string;
  waypoints: [x: number, lane: number][];
};

export type Finding = {
  code: string;
  location: string;
  message: string;
  fix: string;
  example: string;
  steps: number[];
};

export type Message = [role: string, text: string, metadata: string | null];
export type Source = [file: string, line: number, html: string];
export type Value = { data: unknown; base?: number; within?: Record<string, Value> };

export type Store = {
  snapshots: { kind: string; messages?: number; fields?: Record<string, number> }[];
  histories: { parts: (number | [number, number])[]; base?: number }[];
  /** A `Value[]` as JSON text, so that parsing can preserve every digit of its numbers. */
  values: string;
  messages: Message[];
  sources: Source[];
};

export type PromptPart = { author: string; text: string };
export type Question = { frame: number; choices: string[]; answer: number; explanation: string };

/** `before` and `after` are indexes into `Run.texts`. */
export type TextChange = [
  step: number | null,
  event: number,
  isInput: boolean,
  location: string,
  before: number[],
  after: number[],
];

export type Layout = {
  lanes: Lane[];
  markers: Marker[];
  bands: Band[];
  folds: Fold[];
  frames: Frame[];
  width: number;
  omission: string;
};

export type Run = Layout & {
  title: string;
  model: string;
  initialState: number | null;
  findings: Finding[];
  notes: string[];
  stores: Store[];
  /** The timeline viewer gets the remaining fields; a comparison does not. */
  questions: PackedRows;
  changesOnly: Packed<Layout> | null;
  isLarge: boolean;
  stepCount: number;
  texts: string[];
  textChanges: TextChange[];
  /** By model step, the parts of its system prompt. Each text is an index into `texts`. */
  prompts: Record<number, [author: string, text: number][]>;
  profile: [rows: string[][], alignments: string, note: string];
  maxQueryLength: number;
};

export type PackedRows = [keys: string[], templates: object[], [template: number, ...unknown[]][]];
export type Packed<T> = Omit<T, "markers" | "frames"> & { markers: PackedRows; frames: PackedRows };

export type Difference = {
  status: "added" | "removed" | "changed";
  title: string;
  has_effect: boolean;
  /** The input is at -1, and the end of the run follows the last step. */
  steps: [before: number | null, after: number | null];
  summaries: [before: string, after: string];
  rows: Row[];
};

export type Comparison = {
  headline: string;
  runs: [before: Packed<Run>, after: Packed<Run>];
  differences: Difference[];
};
