// Beside the rows: what is asked, what is known, and the answers that can be given.

import { accept, drop, give, keep, skip, toggleCopies } from "./actions.js";
import { bar, byId, count, fill, h, key, percent } from "./dom.js";
import { hasLongNames } from "./layout.js";
import { isAnswered, on, state, targets } from "./state.js";
import { outcome } from "./tile.js";

function draw() {
  const rows = targets();
  byId("panel").hidden = !rows.length;
  byId("panel").classList.toggle("long-names", hasLongNames());
  if (!rows.length) return;
  fill(byId("question"), rows.length > 1 ? h("h2", {}, `${count(rows.length, "row")} selected`) : question(rows[0]));
  fill(byId("verdicts"),
    verdict("keep", "Keep", rows.map((row) => row.given), "their labels", "Space", keep),
    verdict("accept", rows.some((row) => row.given !== null) ? "Change to" : "Label as", rows.map((row) => row.suggested), "their suggestions", "Enter", accept));
  const copies = rows.some((row) => row.copies > 0);
  fill(byId("others"),
    copies && h("label.copies", {},
      h("input", { id: "copies", type: "checkbox", checked: state.copies, onchange: toggleCopies }),
      rows.length > 1 ? "Answer for their copies too" : `Answer for its ${rows[0].copies > 1 ? `${rows[0].copies} copies` : "copy"} too`, key("=")),
    h("button", { id: "drop", onclick: drop, "aria-keyshortcuts": "- Delete", title: "Leave it out of the data" }, "Drop", key("-")),
    rows.every(isAnswered)
      ? [h("button", { id: "clear", onclick: () => give("clear") }, "Clear answer"), !state.grid && skipButton("Next")]
      : skipButton("Skip"));
}

const skipButton = (words) => h("button", { id: "skip", onclick: skip }, words, !state.grid && key("→"));

function verdict(id, verb, labels, several, pressed, onclick) {
  const names = [...new Set(labels)].filter((name) => name !== null);
  if (!names.length) return null;
  const object = names.length === 1 ? h("b", { title: names[0] }, names[0]) : h("b", {}, several);
  return h("button.verdict", { id, onclick, "aria-keyshortcuts": pressed }, h("span", {}, `${verb} `, object), key(pressed));
}

function question(row) {
  if (row.blind) return blind(row);
  const risk = row.p_wrong !== null && !isAnswered(row) && h("span.risk", {}, `${percent(row.p_wrong)} likely wrong`);
  const answer = row.dropped ? "You dropped this row." : row.answer !== null && `You answered “${row.answer}”.`;
  return [
    row.given === null
      ? [h("p.eyebrow", {}, "No label yet"), h("h2", {}, "Which class is it?")]
      : [h("p.eyebrow", {}, row.votes?.length ? "Most voted" : "Given label", risk), h("h2", { title: row.given }, row.given)],
    answer && h("p.standing", { "data-outcome": outcome(row) }, answer),
  ];
}

function blind(row) {
  const { first, first_done: done, first_left: left } = state.progress.estimate;
  const why = row.skipped
    ? "Later spot checks count only once this one is answered. Give your best guess, or drop the row."
    : "A row drawn at random. Its label is hidden, so that your answers measure how many labels are wrong.";
  return [
    h("p.eyebrow.spot", {}, left ? `Spot check ${done + 1} of ${first}` : "Spot check", left > 0 && bar(done / first)),
    h("h2", {}, "Which class is it?"),
    h("p.muted.why", {}, why),
  ];
}

on("rows", draw);
