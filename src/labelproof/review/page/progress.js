// The frame around the work: the figures above, advice below them, and the latest answers.

import { open, undo } from "./actions.js";
import { byId, count, fill, h, key, number, percent } from "./dom.js";
import { on, state } from "./state.js";
import { outcome, outcomeText } from "./tile.js";

const figure = (id, title, value, note, hint) =>
  h("div", { id, title: hint }, h("dt", {}, title), h("dd", {}, h("b", {}, value), note && h("span", {}, note)));

export function errorsLeft({ left, interval }) {
  return [`≈ ${number(left)}`, interval ? `${number(interval[0])} to ${number(interval[1])}` : "not measured yet"];
}

function figures() {
  const { answered, changed, picked, picks_answered: done, estimate } = state.progress;
  if (!estimate) return [figure("done", "Picked rows done", number(done), `of ${number(picked)}`), figure("answers", "Answers in all", number(answered))];
  const measured = `The range is a 95% interval, from ${count(estimate.spot_checks, "spot check")}.`;
  return [
    figure("found", "Errors found", number(changed), `in ${count(answered, "answer")}`),
    figure("left", "Errors left", ...errorsLeft(estimate), estimate.interval ? measured : "Spot checks measure it."),
    figure("yield", "Next in the queue", percent(estimate.p_next), estimate.pays ? "likely wrong" : "no longer pays"),
  ];
}

function advice() {
  const { estimate, unmatched } = state.progress;
  const [skipped] = estimate && !estimate.first_left ? estimate.held_up_by : [];
  if (skipped !== undefined) {
    return ["A skipped spot check holds up the measurement of the errors that are left. ", h("button.link", { id: "held-up", onclick: () => open(skipped) }, "Answer it")];
  }
  return unmatched > 0 && `${count(unmatched, "earlier answer is", "earlier answers are")} about rows that have since changed or gone. They are kept, but not used.`;
}

function trail() {
  const mark = (row) => {
    const words = `Row ${row.row}: ${outcome(row) === "changed" ? `${row.given} → ${row.answer}` : outcomeText(row)}`;
    return h("li", {}, h("button", { "data-outcome": outcome(row), title: words, "aria-label": words, tabindex: -1, onclick: () => open(row.position) }));
  };
  return state.recent.map(mark);
}

let drawn = "";

function draw() {
  const { about, progress, recent, undos, grid } = state;
  byId("undo").disabled = !undos.length;
  const now = JSON.stringify([about.name, progress, recent, grid]);
  if (now === drawn) return; // redrawing would take the focus, and any tooltip, away
  drawn = now;
  document.title = `${about.name} · labelproof review`;
  byId("name").textContent = about.name;
  fill(byId("figures"), figures());
  fill(byId("trail"), trail());
  fill(byId("undo"), "Undo", key(grid ? "Ctrl Z" : "←"));
  const words = advice();
  fill(byId("advice"), words).hidden = !words;
}

byId("undo").addEventListener("click", undo);
on("progress", draw);
