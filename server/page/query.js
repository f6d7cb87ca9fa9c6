// The box that runs a script.
import { Refusal, runScript } from "./api.js";
import { byId, setText } from "./dom.js";
import { ScriptOutput } from "./output.js";

const CONNECTION_LOST = {
  message: "the daemon does not answer",
  hint: "the script may have taken effect in part",
};

// Passes the reply to `output`, and what a quiet script waits for to #query-wait. Returns its `end`.
async function followScript(script, signal, output) {
  for await (const lines of runScript(script, signal)) {
    let wait = "";
    for (const line of lines) {
      if (line.startsWith('{"row":')) {
        output.addRow(line);
        wait = "";
        continue;
      }
      const { schema, notice, heartbeat, end, error } = JSON.parse(line);
      if (schema) output.beginResult(schema);
      if (notice) output.addNotice(notice);
      wait = heartbeat?.status ?? "";
      if (error) throw new Refusal(error);
      if (end) return end;
    }
    setText(byId("query-wait"), wait);
  }
  throw new Error("the reply has no end");
}

export function startQueryBox() {
  const [box, runButton, stopButton] = ["sql", "run", "stop"].map(byId);
  let running = null; // The AbortController of the script that is.

  async function run() {
    running?.abort();
    const controller = (running = new AbortController());
    const report = (status) => running === controller && setText(byId("query-status"), status);
    const script = box.value.trim() ? box.value : box.placeholder;
    const output = new ScriptOutput(script);
    stopButton.disabled = false;
    report("Running");
    setText(byId("query-wait"), "");
    try {
      const { jobs } = await followScript(script, controller.signal, output);
      report(jobs.length > 0 ? `Done. Started ${jobs.join(", ")}` : "Done");
    } catch (error) {
      if (!controller.signal.aborted) output.addError(error instanceof Refusal ? error : CONNECTION_LOST);
      report(controller.signal.aborted ? "Stopped" : "Failed");
    }
    output.draw();
    if (running !== controller) return;
    running = null;
    setText(byId("query-wait"), "");
    if (document.activeElement === stopButton) runButton.focus();
    stopButton.disabled = true;
  }

  runButton.onclick = run;
  stopButton.onclick = () => running?.abort();
  byId("query").onkeydown = (event) => {
    if (event.key === "Escape") running?.abort();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      if (!event.repeat) run();
    }
  };
}
