// Starts the page, and keeps it up to date through whatever happens to the daemon.
import { NoAnswer, Refusal } from "./api.js";
import { startCharts } from "./charts.js";
import { byId, setText } from "./dom.js";
import { JobList } from "./jobs.js";
import { startQueryBox } from "./query.js";

const REFRESH_INTERVAL_MS = 1000;

const failures = new Map(); // The latest error of each refresh that is failing.

function showConnection() {
  const [failure] = failures.values();
  document.body.className = failure ? "lost" : "live";
  setText(byId("connection"), failure ? `Trying again: ${failure.message}` : `Live from ${location.host}`);
}

// One request waits for the last, so that a slow daemon gets fewer.
async function keepRefreshing(refresh) {
  for (;;) {
    try {
      await refresh();
      failures.delete(refresh);
    } catch (error) {
      failures.set(refresh, error);
      if (!(error instanceof NoAnswer || error instanceof Refusal)) reportError(error);
    }
    showConnection();
    await new Promise((resolve) => setTimeout(resolve, REFRESH_INTERVAL_MS));
  }
}

const jobList = new JobList();
document.title = `Penstock at ${location.host}`;
keepRefreshing(startCharts());
keepRefreshing(() => jobList.refresh());
startQueryBox();
