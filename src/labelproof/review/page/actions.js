// Everything that asks the server for rows or gives it answers. The page moves on only on a reply.

import { byId, count } from "./dom.js";
import { pageSize } from "./layout.js";
import { ServerError, call, hideAlert, imageAddress, showAlert } from "./server.js";
import { WHOLE_QUEUE, changed, isAnswered, isLowYield, remember, state, targets } from "./state.js";

const WHILE_REFITTING = 400, WHILE_IDLE = 4000;
const KEEPS_ANSWERED = ["answered", "all"];

let busy = 0, turn = 0, timer, pending = Promise.resolve();

const announce = (text) => (byId("status").textContent = text);
const positions = () => state.tiles.map((tile) => tile.position);
// The view says which rows are blind.
const refreshing = (refresh) => ({ view: state.view, refresh });

function showing(more = {}) {
  return { view: state.view, offset: state.offset, ...(state.grid && { tiles: pageSize() }), ...more };
}

/** Runs one piece of work at a time. `lost` says what a failure means. */
function attempt(work, lost) {
  busy += 1;
  turn += 1;
  pending = pending.then(async () => {
    try {
      await work();
      hideAlert();
    } catch (error) {
      if (!(error instanceof ServerError)) reportError(error);
      else await recover(error, lost).catch(showAlert);
    } finally {
      busy -= 1;
      remember();
      watch();
    }
  });
  return pending;
}

async function recover(error, lost) {
  if (error.stale) {
    Object.assign(state, { view: { ...WHOLE_QUEUE }, offset: 0, undos: [] });
    await begin();
  } else if (error.position !== null) {
    const show = state.grid ? refreshing(positions()) : showing({ position: error.position });
    take(await call("look", { show }), true);
  }
  showAlert(error, lost);
}

function takeProgress({ classes, progress, recent, refitting }) {
  Object.assign(state, { classes, progress, recent, refitting });
}

function take(reply, opened = false) {
  takeProgress(reply);
  if ("total" in reply) Object.assign(state, { total: reply.total, offset: reply.offset });
  if (reply.tiles) state.cursor = 0;
  const tiles = reply.tiles ?? reply.refreshed ?? [];
  Object.assign(state, { detail: reply.detail ?? null, tiles, opened, selected: new Set(), copies: true });
  state.paused = !reply.refreshed && isLowYield();
  changed("rows");
  if (state.about.images) for (const next of reply.ahead ?? []) new Image().src = imageAddress(next, "large");
}

/** Fetches the figures once the queue is refitted, and notices when the server has gone. */
function watch() {
  clearTimeout(timer);
  timer = setTimeout(async () => {
    const asked = turn;
    try {
      const reply = await call("look");
      if (asked !== turn) return;
      takeProgress(reply);
      changed("progress");
      if (document.body.classList.contains("cut-off")) hideAlert();
    } catch (error) {
      if (asked !== turn) return;
      state.refitting = false;
      if (error.stale) return attempt(() => Promise.reject(error));
      if (!document.body.classList.contains("cut-off")) showAlert(error);
    }
    watch();
  }, state.refitting ? WHILE_REFITTING : WHILE_IDLE);
}

async function begin() {
  state.about = await call("about");
  state.runId = state.about.run_id;
  takeProgress(await call("look"));
  const { kind, given, to } = state.view;
  const known = kind in state.progress.kinds && [given, to].every((name) => !name || state.classes.includes(name));
  if (!known) state.view = { ...WHOLE_QUEUE };
  take(await call("look", { show: showing() }));
}

export const start = () => attempt(begin);

/** Shows another list, or the same one in another way. `position` opens that row first. */
export function show({ view = {}, grid = state.grid, offset = 0, position } = {}) {
  return attempt(async () => {
    const asked = { view: { ...state.view, ...view }, offset, position, tiles: grid ? pageSize() : undefined };
    const reply = await call("look", { show: asked });
    Object.assign(state, { view: asked.view, grid });
    take(reply, position !== undefined);
  });
}

export const open = (position) => show({ grid: false, position, offset: state.grid ? 0 : state.offset });

/** Answered rows leave most lists, and the rest move up. */
function nextPageOffset() {
  const { kind } = state.view;
  const stays = (tile) => !isAnswered(tile) && (!tile.skipped || ["skipped", "spot"].includes(kind));
  return state.offset + (KEEPS_ANSWERED.includes(kind) ? state.tiles : state.tiles.filter(stays)).length;
}

export const turnPage = (forward) =>
  show({ offset: forward ? nextPageOffset() : Math.max(0, state.offset - pageSize()) });

/** `labelOf` gives each row's label, or null where this answer does not apply. */
export function give(verdict, labelOf = () => "") {
  // A key that is pressed before the next row shows is not an answer to it.
  if (busy) return;
  const rows = targets().filter((row) => labelOf(row) !== null);
  if (!rows.length) return targets().length && announce("There is no label to go by here. Choose a class.");
  const answers = rows.map((row) => ({ position: row.position, verdict, label: labelOf(row), seen: row.time }));
  const show = state.grid ? refreshing(positions()) : showing(state.opened ? {} : { past: rows[0].position });
  attempt(async () => {
    const reply = await call("answer", { answers, copies: state.copies, show });
    if (reply.undo !== null) {
      state.undos.push({ time: reply.undo, tiles: state.grid ? positions() : null });
      announce(describe(rows, answers));
    }
    if (state.grid) await stepOn(reply, rows);
    else take(reply);
  }, "That answer was not saved.");
}

async function stepOn(reply, rows) {
  const waiting = reply.refreshed.map((tile) => !isAnswered(tile) && !tile.skipped);
  const finished = !waiting.includes(true) && rows.some((row) => !isAnswered(row));
  const next = waiting.indexOf(true, state.cursor);
  state.cursor = next >= 0 ? next : waiting.includes(true) ? waiting.indexOf(true) : state.cursor;
  take(reply);
  if (!finished) return;
  // The answers are saved by now, whatever becomes of this request.
  show({ offset: nextPageOffset() });
}

function describe(rows, answers) {
  const [{ verdict, label }] = answers;
  const copies = state.copies && rows.length === 1 && rows[0].copies;
  const what = rows.length > 1 ? count(rows.length, "row") : `row ${rows[0].row}`;
  const whom = copies ? `${what} and ${count(copies, "copy", "copies")}` : what;
  const words = { drop: "Dropped", skip: "Skipped", clear: "Cleared the answer for" };
  if (verdict !== "label") return `${words[verdict]} ${whom}.`;
  if (answers.every((one, at) => one.label === rows[at].given)) return `Kept the label of ${whom}.`;
  const same = answers.every((one) => one.label === label);
  return same ? `Labelled ${whom} as “${label}”.` : `Changed ${whom} as suggested.`;
}

export function undo() {
  if (busy || !state.undos.length) return;
  attempt(async () => {
    const { time, tiles } = state.undos.at(-1);
    const grid = tiles !== null;
    const show = grid ? refreshing(tiles) : { view: state.view, offset: state.grid ? 0 : state.offset };
    const reply = await call("undo", { undo: time, show }).catch((error) => {
      if (!error.gone) state.undos.pop();
      throw error;
    });
    state.undos.pop();
    Object.assign(state, { grid, cursor: grid ? Math.max(0, tiles.indexOf(reply.undone)) : 0 });
    announce("Undone.");
    take(reply, true);
  }, "Nothing was undone.");
}

export const keep = () => give("label", (row) => row.given);
export const accept = () => give("label", (row) => row.suggested);
export const choose = (name) => give("label", () => name);
export const drop = () => give("drop");
export const skip = () => give("skip");

export function toggleCopies() {
  state.copies = !state.copies;
  changed("rows");
}
