// The list of jobs, of which one is chosen.
import { getText } from "./api.js";
import { byId, element, setText } from "./dom.js";
import { formatBytes, formatCount } from "./format.js";
import { JobDetails } from "./job.js";

function statusCell(job) {
  if (job.error) return [job.error, "sentence error"];
  if (job.back_pressure) return [job.back_pressure, "sentence warning"];
  return [job.waiting_for ? `waiting for ${job.waiting_for}` : "", "sentence quiet"];
}

// The text and classes of the cells after the name.
const jobCells = (job) => [
  [job.state.toLowerCase(), `state ${job.state.toLowerCase()}`],
  [formatCount(job.rows_in), "number"],
  [formatCount(job.rows_out), "number"],
  [formatCount(job.late_rows), job.late_rows > 0 ? "number warning" : "number quiet"],
  [formatCount(job.rejected_rows), job.rejected_rows > 0 ? "number warning" : "number quiet"],
  [formatBytes(job.state_bytes), "number"],
  statusCell(job),
];

// Rows are changed in place, so that none moves or loses the focus.
export class JobList {
  #rows = new Map();
  #chosen = null;
  #details = new JobDetails();

  async refresh() {
    const { jobs } = JSON.parse(await getText("v1/jobs"));
    const names = new Set(jobs.map((job) => job.name));
    for (const [name, row] of this.#rows) {
      if (names.has(name)) continue;
      row.remove();
      this.#rows.delete(name);
    }
    for (const job of jobs) {
      const row = this.#rows.get(job.name) ?? this.#addRow(job.name);
      jobCells(job).forEach(([text, classes], index) => {
        const cell = row.cells[index + 1] ?? row.insertCell();
        cell.className = classes;
        setText(cell, text);
      });
    }
    byId("no-jobs").hidden = jobs.length > 0;
    byId("job-list").hidden = jobs.length === 0;
    const fallback = jobs.find((job) => job.state === "RUNNING") ?? jobs[0];
    await this.#choose(names.has(this.#chosen) ? this.#chosen : (fallback?.name ?? null));
  }

  #addRow(name) {
    const row = element("tr", "", element("td", "", element("button", "link", name)));
    // The next refresh tries again, and reports a failure.
    row.onclick = () => this.#choose(name).catch(() => {});
    byId("job-rows").append(row);
    this.#rows.set(name, row);
    return row;
  }

  async #choose(chosen) {
    this.#chosen = chosen;
    for (const [name, row] of this.#rows) {
      row.classList.toggle("chosen", name === chosen);
      row.querySelector("button").ariaCurrent = String(name === chosen);
    }
    await this.#details.show(chosen);
  }
}
