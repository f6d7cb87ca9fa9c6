// Requests to the daemon. Paths are relative, so that a proxy may serve the page under a prefix.
import { authorization, replaceToken } from "./token.js";

const PATIENCE_MS = 10_000;
const LONGEST_READING_MS = 15;

// An error that the daemon has reported, with `hint`, `line`, `column` and `length` where they apply.
export class Refusal extends Error {
  constructor(details, status) {
    super(details.message);
    Object.assign(this, details, { status });
  }
}

export class NoAnswer extends Error {
  constructor() {
    super("the daemon does not answer");
  }
}

// `makeOptions` is called for each attempt, since the user may take any time to give the token.
async function request(path, makeOptions) {
  for (;;) {
    const sent = authorization();
    const headers = sent ? { Authorization: sent } : {};
    const response = await fetch(path, { ...makeOptions(), headers, cache: "no-store" });
    if (response.ok) return response;
    const body = await response.json().catch(() => null);
    if (response.status !== 401) {
      throw new Refusal(
        body?.error ?? { message: `the reply has status ${response.status}` },
        response.status,
      );
    }
    await replaceToken(sent);
  }
}

// Throws Refusal or NoAnswer.
export async function getText(path) {
  try {
    const response = await request(path, () => ({ signal: AbortSignal.timeout(PATIENCE_MS) }));
    return await response.text();
  } catch (error) {
    throw error instanceof Refusal ? error : new NoAnswer();
  }
}

// Yields the lines of the reply as they come, in arrays. Aborting `signal` hangs up, which stops a SELECT.
export async function* runScript(script, signal) {
  const response = await request("v1/sql", () => ({ method: "POST", body: script, signal }));
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let rested = performance.now();
  for (let piece; !(piece = await reader.read()).done;) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    yield lines;
    // A fast stream always has more, and would leave no time for Stop. A hidden tab's timers are too slow.
    if (performance.now() - rested < LONGEST_READING_MS || document.hidden) continue;
    await new Promise((resolve) => setTimeout(resolve, LONGEST_READING_MS));
    rested = performance.now();
  }
}
