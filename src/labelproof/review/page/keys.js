// The keyboard. No letter is a command, so that typing a class's name can never give an answer.

import { accept, drop, keep, open, show, skip, toggleCopies, turnPage, undo } from "./actions.js";
import { byId } from "./dom.js";
import { startSearch } from "./filters.js";
import { press, startTyping, step } from "./classes.js";
import { move, selectNone, selectUnreviewed, toggle } from "./grid.js";
import { state, targets } from "./state.js";

const help = () => byId("help").showModal();
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const ALWAYS = {
  " ": keep,
  "Enter": accept,
  "-": drop,
  "Delete": drop,
  "=": toggleCopies,
  "+": startTyping,
  "/": startSearch,
  "?": help,
  ",": () => show({ grid: !state.grid }),
};
const ONE_ROW = { ArrowRight: skip, ArrowLeft: undo, ArrowDown: () => step(1), ArrowUp: () => step(-1) };
const GRID = { ".": toggle, "Escape": selectNone, "PageDown": () => turnPage(true), "PageUp": () => turnPage(false) };

function actionOf({ key, ctrlKey, metaKey, altKey, shiftKey, target }) {
  if (ctrlKey && altKey) return null; // AltGr, on Windows
  if (ctrlKey || metaKey) return !shiftKey && { z: undo, a: state.grid && selectUnreviewed }[key.toLowerCase()];
  if (altKey || (target.closest("button, input") && [" ", "Enter"].includes(key))) return null;
  if (!state.grid) return ONE_ROW[key] ?? ALWAYS[key];
  if (key === "Enter" && shiftKey) return () => state.tiles.length && open(state.tiles[state.cursor].position);
  return GRID[key] ?? ALWAYS[key];
}

document.addEventListener("keydown", (event) => {
  const { key, target, repeat } = event;
  const typing = target.closest("select, input:not([type=checkbox])");
  if (!state.progress || typing || document.querySelector("dialog[open]")) return;
  const plain = !event.metaKey && event.ctrlKey === event.altKey;
  const action = plain && state.grid && key in ARROWS ? () => move(...ARROWS[key], event.shiftKey) : actionOf(event);
  if (action) {
    event.preventDefault();
    // A key that is held down may move the cursor, but never answers row after row.
    if (!repeat || (state.grid && key in ARROWS)) action();
  } else if (plain && !repeat && (key === "Dead" || [...key.trim()].length === 1) && targets().length) {
    if (press(key)) event.preventDefault();
    else startTyping();
  }
});

// After a click, Space and Enter are answers again, and do not press that button once more.
document.addEventListener("click", ({ detail, target }) => {
  const pressed = detail > 0 && target.closest("button, [type=checkbox]");
  if (pressed && !document.querySelector("dialog[open]")) byId("stage").focus({ preventScroll: true });
});
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => byId("stage").focus({ preventScroll: true }));
}
byId("open-help").addEventListener("click", help);
