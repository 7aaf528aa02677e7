// The middle of the page: one row in detail, the grid, or the reason why there is neither.

import { show } from "./actions.js";
import { detailView } from "./detail.js";
import { byId, count, fill, h, percent } from "./dom.js";
import { openFinish } from "./finish.js";
import { gridView } from "./grid.js";
import { WHOLE_QUEUE, changed, isNarrowed, isLowYield, isWholeQueue, on, remember, state, targets } from "./state.js";

const stage = byId("stage");
let drawn = null;

function toTop() {
  for (const scrolled of [stage, document.scrollingElement]) scrolled.scrollTop = 0;
}

function draw() {
  const shown = state.grid ? state.tiles[0]?.position : state.detail;
  if (state.paused) fill(stage, paused());
  else if (!targets().length) fill(stage, nothing());
  else if (state.grid) fill(stage, gridView());
  else if (shown !== drawn || !stage.querySelector(".detail")) fill(stage, detailView(state.detail));
  if (shown !== drawn) requestAnimationFrame(toTop); // by then the whole page is drawn, and is laid out once
  drawn = shown;
  stage.querySelector(".cursor")?.scrollIntoView({ block: "nearest" });
}

const message = (title, words, ...buttons) =>
  h("div.message", {}, h("h2", {}, title), h("p", {}, words), h("div.buttons", {}, buttons));
const finish = () => h("button.primary", { onclick: openFinish }, "Finish");
const goTo = (words, view) => h("button", { onclick: () => show({ view }) }, words);

function resume() {
  state.paused = false;
  changed("rows");
}

function paused() {
  const { p_next: chance, left, interval } = state.progress.estimate;
  const most = interval ? `, and the spot checks allow up to ${interval[1].toLocaleString("en-US")}` : "";
  const goOn = () => {
    state.goOn = true;
    remember();
    resume();
  };
  return message(
    "More checking no longer pays",
    `Even the most suspect rows that are left have a ${percent(chance)} chance of being wrong. ` +
      `About ${count(left, "error")} may remain${most}, spread thinly over the rest.`,
    finish(),
    h("button", { onclick: goOn }, "Go on anyway"),
  );
}

function nothing() {
  const { kinds } = state.progress, { kind } = state.view;
  const skipped = kinds.skipped > 0 && kind !== "skipped" && goTo(`See ${count(kinds.skipped, "skipped row")}`, { ...WHOLE_QUEUE, kind: "skipped" });
  const back = goTo("Back to the queue", WHOLE_QUEUE);
  if (state.total) return message("That was the last one", "You have reached the end of this list.", goTo("Start it again", {}), back);
  if (isWholeQueue()) {
    const words = state.about.labelling ? "Finish shows the command that picks the next ones." : "No labelled row is waiting for an answer.";
    return message(state.about.labelling ? "These rows are done" : "The queue is done", words, finish(), skipped);
  }
  if (isNarrowed()) {
    const wider = kind !== "all" && goTo("Look in all rows", { kind: "all" });
    return message("No rows here", "No row of this kind matches the filter, or all of them are answered.", back, wider);
  }
  const none = { answered: "You have given no answer yet.", skipped: "You have skipped nothing." };
  return message("No rows here", none[kind] ?? "All rows of this kind are answered or skipped.", back, skipped);
}

on("rows", draw);
on("progress", () => state.paused && !isLowYield() && resume());
