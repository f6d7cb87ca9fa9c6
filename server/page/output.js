// What a script has reported: its results, notices and error.
import { byId, element, setText } from "./dom.js";
import { formatCount, formatRows } from "./format.js";
import { jsonValues } from "./json.js";
import { RowTable } from "./rows.js";

const MOST_ROWS = 500; // Of each result.
const MOST_BLOCKS = 50; // Results and messages.
const DRAW_INTERVAL_MS = 400;

// Rows may come by the million, so only those that are still among the last when it is time to draw are parsed.
class StreamedResult {
  #table;
  #tally = element("p", "tally quiet", formatRows(0));
  #count = 0;
  #undrawn = [];
  #timer = null;

  constructor(schema) {
    this.#table = new RowTable(schema);
    this.node = element("div", "", this.#table.node, this.#tally);
  }

  add(line) {
    this.#count++;
    if (this.#undrawn.push(line) > 2 * MOST_ROWS) this.#undrawn.splice(0, MOST_ROWS);
    this.#timer ??= setTimeout(() => this.draw(), DRAW_INTERVAL_MS);
  }

  draw() {
    clearTimeout(this.#timer);
    this.#timer = null;
    this.#table.append(
      this.#undrawn.slice(-MOST_ROWS).map((line) => jsonValues(line)[0]),
      MOST_ROWS,
    );
    this.#undrawn = [];
    setText(
      this.#tally,
      (this.#count > MOST_ROWS ? `The last ${formatCount(MOST_ROWS)} of ` : "") + formatRows(this.#count),
    );
  }
}

// The line that an error is on, and a button that selects the place. The daemon counts code points.
function errorPlace(script, { line, column, length }) {
  const lines = script.split("\n");
  const characters = [...(lines[line - 1] ?? "")];
  const before = characters.splice(0, column - 1).join("");
  const marked = characters.splice(0, length).join("");
  const button = element("button", "link", `Line ${line}, column ${column}`);
  button.onclick = () => {
    const start = [...lines.slice(0, line - 1), before].join("\n").length;
    byId("sql").focus();
    byId("sql").setSelectionRange(start, start + marked.length);
  };
  return [button, element("pre", "", before, element("mark", "", marked || " "), characters.join(""))];
}

// It takes the place of the one before.
export class ScriptOutput {
  #script;
  #node = element("div");
  #result = null;

  constructor(script) {
    this.#script = script;
    this.#node.id = "output";
    byId("output").replaceWith(this.#node);
  }

  beginResult(schema) {
    this.draw();
    this.#result = new StreamedResult(schema);
    this.#addBlock(this.#result.node);
  }

  addRow(line) {
    this.#result.add(line);
  }

  // Shows at once the rows that have been added.
  draw() {
    this.#result?.draw();
  }

  addNotice(notice) {
    this.#addBlock(element("p", "message quiet", notice));
  }

  addError(error) {
    const block = element("div", "message error", element("p", "", error.message));
    block.role = "alert";
    if (error.line) block.append(...errorPlace(this.#script, error));
    if (error.hint) block.append(element("p", "hint", `Hint: ${error.hint}`));
    this.#addBlock(block);
  }

  // The oldest makes room, unless it is the result that is still coming.
  #addBlock(block) {
    this.#node.append(block);
    const blocks = [...this.#node.children];
    if (blocks.length > MOST_BLOCKS) blocks.find((old) => old !== this.#result?.node).remove();
  }
}
