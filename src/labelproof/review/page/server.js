// Calls to the server, and the banner that says when one fails.

import { byId, fill, h } from "./dom.js";
import { state } from "./state.js";

const PATIENCE = 30_000;

export class ServerError extends Error {
  /** `gone` means that this page's server did not answer. */
  constructor(message, { gone = false, stale = false, position = null } = {}) {
    super(message);
    Object.assign(this, { gone, stale, position });
  }
}

export async function request(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw new ServerError("The server is not answering.", { gone: true });
  }
  if (response.ok) return response;
  if (response.status === 403) throw new ServerError("This address has expired.", { gone: true });
  const reply = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  throw new ServerError(reply.error, reply);
}

export async function call(name, asked = {}) {
  const body = JSON.stringify({ run_id: state.runId, ...asked });
  const signal = AbortSignal.timeout(PATIENCE);
  return (await request(`api/${name}`, { method: "POST", body, signal })).json();
}

export const imageAddress = (position, size) => `image/${state.runId}/${size}/${position}`;

export function showAlert(error, lost = "") {
  const { about } = state;
  const advice = error.gone && about && [
    " Every earlier answer is saved. To go on, run ",
    h("code", {}, about.reopen),
    " and open the new address.",
  ];
  fill(byId("alert"), h("strong", {}, error.message), lost && ` ${lost}`, advice).hidden = false;
  document.body.classList.toggle("cut-off", error.gone);
}

export function hideAlert() {
  byId("alert").hidden = true;
  document.body.classList.remove("cut-off");
}
