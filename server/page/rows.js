// A table of result rows.
import { element } from "./dom.js";
import { formatCount } from "./format.js";
import { jsonValues } from "./json.js";

const NUMERIC_TYPE = /^(TINYINT|SMALLINT|INT|BIGINT|FLOAT|DOUBLE|DECIMAL)\b/;
const LONGEST_CELL = 2000; // Characters. A value may have megabytes, which would stall the page.

const alignment = (column) => (NUMERIC_TYPE.test(column.type ?? "") ? "number" : "");

// Numbers, arrays, maps and rows are shown as the daemon wrote them.
function valueCell(json, column) {
  if (json === "null") return element("td", `null ${alignment(column)}`, "NULL");
  const text = json.startsWith('"') ? JSON.parse(json) : json;
  const cell = element("td", alignment(column), text.slice(0, LONGEST_CELL));
  if (text.length > LONGEST_CELL)
    cell.append(element("span", "null", ` and ${formatCount(text.length - LONGEST_CELL)} more characters`));
  return cell;
}

// It follows its last row, unless the user has scrolled up from there.
export class RowTable {
  #columns;
  #body = element("tbody");

  // Each column has a `name`, and perhaps a `type`.
  constructor(columns) {
    this.#columns = columns;
    const heads = columns.map((column) =>
      element("th", alignment(column), column.name, element("small", "", column.type ?? "")),
    );
    const table = element("table", "rows", element("thead", "", element("tr", "", ...heads)), this.#body);
    this.node = element("div", "scroller framed", table);
    this.node.tabIndex = 0;
  }

  // Each row is the text of a JSON object, with its members in the columns' order. The last `most` stay.
  append(rows, most) {
    const following = this.node.scrollHeight - this.node.scrollTop - this.node.clientHeight < 2;
    for (const row of rows) {
      this.#body.append(
        element("tr", "", ...jsonValues(row).map((json, index) => valueCell(json, this.#columns[index]))),
      );
    }
    while (this.#body.childElementCount > most) this.#body.firstChild.remove();
    if (following) this.node.scrollTop = this.node.scrollHeight;
  }
}
