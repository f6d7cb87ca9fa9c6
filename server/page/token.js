// The bearer token: asking for it, and keeping it for as long as the tab lasts.
import { byId } from "./dom.js";

const TOKEN_KEY = "penstock-token";

let token = withStorage((storage) => storage.getItem(TOKEN_KEY)) ?? "";
let tokenPrompt = null; // Settles when the form that is showing is submitted.

// A browser that blocks storage throws. The token then lasts until the page is reloaded.
function withStorage(action) {
  try {
    return action(sessionStorage);
  } catch {
    return null;
  }
}

// The value of the Authorization header, which is of bytes and not of characters, or "".
export const authorization = () =>
  token && `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;

// Waits until there is something to try after the authorization `refused`.
export async function replaceToken(refused) {
  if (tokenPrompt || refused === authorization()) await (tokenPrompt ??= promptForToken());
}

async function promptForToken() {
  const form = byId("token-form");
  const input = byId("token");
  byId("token-wrong").hidden = token === "";
  token = "";
  withStorage((storage) => storage.removeItem(TOKEN_KEY));
  form.hidden = false;
  input.focus();
  await new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      resolve();
    };
  });
  token = input.value.trim();
  withStorage((storage) => storage.setItem(TOKEN_KEY, token));
  form.reset();
  form.hidden = true;
  tokenPrompt = null;
}
