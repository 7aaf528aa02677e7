// The list of classes: a key for each likely one, and a box that finds the rest or adds one.

import { choose } from "./actions.js";
import { bar, byId, fill, h, key, percent } from "./dom.js";
import { hasLongNames } from "./layout.js";
import { on, state, targets } from "./state.js";

const FIXED_KEYS = "1234567890", LIKELY = 5, MOST_LISTED = 200;

const box = byId("finder"), list = byId("classes");
let options = [], active = -1, shownFor = null, scrolled = false;

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();

/** Few classes keep their places and keys, which the hand soon learns. Many go by likelihood. */
function ranked(probs) {
  const { classes } = state;
  if (classes.every((name) => /^\d$/.test(name))) return classes.map((name) => ({ name, key: name }));
  const keys = classes.some((name) => /^\d/.test(name)) ? "" : FIXED_KEYS;
  if (classes.length <= FIXED_KEYS.length) return classes.map((name, at) => ({ name, key: keys[at] }));
  const likely = [...probs.keys()].slice(0, LIKELY);
  const rest = classes.filter((name) => !likely.includes(name));
  return [...likely.map((name, at) => ({ name, key: keys[at] })), ...rest.map((name) => ({ name }))];
}

function matching(all, typed, probs) {
  const query = plain(typed), words = query.split(" ");
  const closeness = ({ name }) =>
    4 * (name === typed) + 2 * (plain(name) === query) + plain(name).startsWith(query) + (probs.get(name) ?? 0);
  const holding = (start) => all.filter(({ name }) => words.every((word) => ` ${plain(name)}`.includes(start + word)));
  const found = holding(" ").length ? holding(" ") : holding("");
  const sorted = found.sort((a, b) => closeness(b) - closeness(a)).map(({ name }) => ({ name }));
  return found.some(({ name }) => plain(name) === query) ? sorted : [...sorted, { name: typed, isNew: true }];
}

function draw() {
  const detail = state.grid ? null : state.detail, typed = box.value.trim();
  const probs = new Map(detail?.likeliest.map(({ label, p }) => [label, p]));
  const all = ranked(probs);
  options = (typed ? matching(all, typed, probs) : all).slice(0, MOST_LISTED);
  // A slip of the hand must not add a class, so that takes Enter twice.
  active = typed && !options[0].isNew ? 0 : -1;
  const option = ({ name, key: pressed, isNew }, at) =>
    h("li", { id: `class-${at}`, role: "option", "aria-keyshortcuts": pressed, onclick: () => pick(at) },
      pressed && key(pressed),
      h("span.name", { title: name }, isNew ? `Add the class “${name}”` : name),
      !isNew && name === detail?.given && h("span.tag", {}, "given"),
      probs.get(name) >= 0.005 && [h("span.chance", {}, percent(probs.get(name))), bar(probs.get(name))]);
  list.classList.toggle("few", !typed && all.length > LIKELY && all.length <= FIXED_KEYS.length && !hasLongNames());
  fill(list, options.map(option));
  if (scrolled) list.scrollTo(0, 0);
  highlight();
}

function highlight() {
  [...list.children].forEach((element, at) => element.setAttribute("aria-selected", at === active));
  if (active < 0) return box.removeAttribute("aria-activedescendant");
  box.setAttribute("aria-activedescendant", `class-${active}`);
  list.children[active].scrollIntoView({ block: "nearest" });
}

function pick(at) {
  choose(options[at].name);
  leave();
}

function leave() {
  byId("stage").focus({ preventScroll: true });
  if (!box.value && active < 0) return;
  box.value = "";
  draw();
}

export const startTyping = () => box.focus();

export function step(by) {
  if (!options.length) return;
  box.focus();
  active = active < 0 && by < 0 ? options.length - 1 : (active + by + options.length) % options.length;
  highlight();
}

/** Whether a class has this key. */
export function press(pressed) {
  const at = options.findIndex((option) => option.key === pressed);
  if (at >= 0) pick(at);
  return at >= 0;
}

// Asking for the position would force a layout at every answer.
list.addEventListener("scroll", () => (scrolled = list.scrollTop > 0 || list.scrollLeft > 0));
box.addEventListener("input", draw);
box.addEventListener("keydown", (event) => {
  const enter = () => event.repeat || (active >= 0 ? pick(active) : box.value.trim() && step(1));
  const act = { ArrowDown: () => step(1), ArrowUp: () => step(-1), Escape: leave, Enter: enter }[event.key];
  if (!act || event.isComposing) return;
  event.preventDefault();
  event.stopPropagation();
  act();
});
on("rows", () => {
  const row = targets()[0]?.position;
  // Typing may begin before the next row has come, but it does not outlast a click on Skip.
  if (row !== shownFor && document.activeElement !== box) box.value = "";
  shownFor = row;
  draw();
});
