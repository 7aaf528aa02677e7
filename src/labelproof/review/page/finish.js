// The way out: what was done, the corrected file, and the commands that use the answers.

import { byId, fill, h, number } from "./dom.js";
import { errorsLeft } from "./progress.js";
import { request } from "./server.js";
import { state } from "./state.js";

const dialog = byId("finish");

export function openFinish() {
  const { about, progress } = state;
  if (!progress) return;
  const totals = { "Changed": progress.changed, "Kept": progress.kept, "Newly labelled": progress.new, "Dropped": progress.dropped };
  const left = progress.estimate && errorsLeft(progress.estimate);
  const failure = h("p.failure", { role: "alert" });
  fill(dialog,
    h("h2", { id: "finish-title" }, "Use your answers"),
    h("dl.totals", {},
      Object.entries(totals).filter(([, n]) => n).map(([title, n]) => h("div", {}, h("dt", {}, title), h("dd", {}, h("b", {}, number(n))))),
      left && h("div", {}, h("dt", {}, "Errors left"), h("dd", {}, h("b", {}, left[0]), h("span", {}, left[1])))),
    h("button.primary", { id: "download", onclick: (event) => download(event.currentTarget, failure) }, `Download ${about.file}`),
    failure,
    about.steps.map(step),
    h("p.muted", {}, "Your own file is never changed. Every answer is saved in ", h("code", {}, about.store), ", so you can stop now and come back."),
    h("form", { method: "dialog" }, h("button", {}, "Back to the rows")),
  ).showModal();
}

function step({ title, command }) {
  const code = h("code", {}, command.split(" ").map((word, at) => [at > 0 && " ", h("span", {}, word)]));
  const copy = async ({ currentTarget: button }) => {
    getSelection().selectAllChildren(code);
    button.textContent = await navigator.clipboard.writeText(command).then(() => "Copied", () => "Selected");
  };
  return [h("h3", {}, title), h("div.command", {}, code, h("button", { onclick: copy, "aria-label": `Copy: ${title}` }, "Copy"))];
}

/** It is fetched first, so that an error is shown and is not saved as the file. */
async function download(button, failure) {
  button.disabled = true;
  failure.textContent = "";
  try {
    const href = URL.createObjectURL(await (await request("download")).blob());
    h("a", { href, download: state.about.file }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    failure.textContent = error.message;
  } finally {
    button.disabled = false;
  }
}

byId("open-finish").addEventListener("click", openFinish);
