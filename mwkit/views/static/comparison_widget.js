// The widget of `mwkit.compare`.

import { mountComparison } from "./comparison.js";
import { decodeJson } from "./dom.js";

/** @type {import("@anywidget/types").Render<{_data: DataView}>} */
function render({ model, el, signal }) {
  mountComparison(el, decodeJson(model.get("_data")), { signal });
}

export default { render };
