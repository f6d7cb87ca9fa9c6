// The job that is chosen: what it waits for, its latest results, late and rejected rows, and its plan.
import { getText } from "./api.js";
import { byId, element, setText } from "./dom.js";
import { formatRows } from "./format.js";
import { jsonMember, jsonParts } from "./json.js";
import { RowTable } from "./rows.js";

const LATEST_RESULTS = 10;
const LATE_KEYS = ["table", "source", "line", "text", "cause"];

// One with no text is left out.
const FACTS = [
  { title: "Error", style: "error", text: (job) => job.error },
  { title: "Waiting for", text: (job) => job.waiting_for },
  { title: "Back-pressure", style: "warning", text: (job) => job.back_pressure },
  { title: "Notice", text: (job) => job.notice },
  { title: "Watermarks", text: (job) => job.watermarks },
  {
    title: "Withheld",
    text: (job) => job.withheld_rows && `${formatRows(job.withheld_rows)} of windows that began before it`,
  },
  {
    title: "Skipped",
    style: "warning",
    text: (job) => job.skipped_rows && `${formatRows(job.skipped_rows)} that it could not compute`,
  },
  { title: "Last rejected", style: "warning", text: (job) => job.latest_rejected_row },
  { title: "Started", text: (job) => job.started && `${job.started} UTC` },
];

// A line of the plan starts with four figures, aligned to the right. Its own text may hold NULL too.
const PLAN_FIGURES = /^(?: *(?:NULL|[\d.]+) ){4}/;
const withDashes = (line) => line.replace(PLAN_FIGURES, (figures) => figures.replaceAll("NULL", "   -"));

// Rows that are replaced at each refresh. The table is kept while it can be, and with it the user's place and focus.
class LatestRows {
  #holder;
  #table;
  #shown = {};

  constructor(holder) {
    this.#holder = holder;
  }

  show(columns, rows) {
    const next = { columns: JSON.stringify(columns), rows: rows.join() };
    if (rows.length === 0) {
      this.#holder.replaceChildren(element("p", "quiet", "None since the daemon started."));
      this.#shown = {};
      return;
    }
    if (next.columns !== this.#shown.columns) {
      this.#table = new RowTable(columns);
      this.#holder.replaceChildren(this.#table.node);
    }
    if (next.columns !== this.#shown.columns || next.rows !== this.#shown.rows)
      this.#table.append(rows, rows.length);
    this.#shown = next;
  }
}

export class JobDetails {
  #name = null;
  #facts = FACTS.map(({ title, style }) =>
    element("div", "", element("dt", "", title), element("dd", style)),
  );
  #results = new LatestRows(byId("job-results"));
  #late = new LatestRows(byId("job-late"));

  constructor() {
    byId("job-facts").append(...this.#facts);
  }

  // Fetches and shows the job of that name, or nothing for null.
  async show(name) {
    this.#name = name;
    const found = name === null ? null : await this.#fetch(name);
    if (name !== this.#name) return; // Another has been chosen meanwhile.
    byId("job").hidden = !found;
    if (!found) return;

    const { job, results, late } = found;
    setText(byId("job-name"), job.name);
    FACTS.forEach(({ text }, index) => {
      this.#facts[index].hidden = !text(job);
      setText(this.#facts[index].lastChild, text(job) || "");
    });
    setText(byId("job-plan"), job.plan.map(withDashes).join("\n"));
    this.#results.show(JSON.parse(results).schema, jsonParts(jsonMember(results, "rows")));
    byId("job-late-part").hidden = !late;
    if (!late) return;
    const lateRows = JSON.parse(late).rows.map((row) => JSON.stringify(row, LATE_KEYS));
    this.#late.show(
      LATE_KEYS.map((key) => ({ name: key })),
      lateRows,
    );
  }

  // Null if the daemon no longer lists it.
  async #fetch(name) {
    const path = `v1/jobs/${encodeURIComponent(name)}`;
    try {
      const job = JSON.parse(await getText(path));
      const results = await getText(`${path}/rows?last=${LATEST_RESULTS}`);
      return { job, results, late: job.late_rows > 0 ? await getText(`${path}/late`) : null };
    } catch (error) {
      if (error.status === 404) return null;
      throw error;
    }
  }
}
