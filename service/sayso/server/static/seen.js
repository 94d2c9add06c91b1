// One rule: a click, key or tick acts only on what the person saw, as it was when they saw it.
//
// Whatever can be decided on has a `data-stake`: which thing it is, in which version, and what deciding would do.
// A decision carries the stake that was on the screen, and the server refuses one that is no longer true.
// This file makes sure that the stake on the screen is one that the person has had the chance to read.
import { $, $$, announce } from "./page.js";

const main = $("main");
const DECIDING = "main form[method=post] button, [data-action], .row > input, dialog [value=yes]";
// How long something that came under a resting pointer must lie there before a click counts.
const READING_MS = 1500;
// A hand that rests still moves the pointer this far.
const TREMOR_PIXELS = 10;

// A call's stake. Its `version` is its id with its digest.
export function stakeOf(row) {
  const { stake } = row.dataset;
  const [id, digest, effect] = stake.split(":");
  return { id, version: `${id}:${digest}`, effect, stake, tool: row.dataset.tool };
}

// In sight: enough of it is on the screen to be read.
export function isInSight(element) {
  const box = element.getBoundingClientRect();
  const top = $(".bulk")?.getBoundingClientRect().bottom ?? 0;
  const shown = Math.min(box.bottom, innerHeight) - Math.max(box.top, top, 0);
  return shown >= Math.min(box.height, innerHeight / 2) * 0.8;
}

// Unchanged: a page whose own stake changes holds its buttons until the person has read it again.
let stakeRead = main.dataset.stake;

export function holdIfChanged() {
  const isHeld = Boolean(main.dataset.stake) && main.dataset.stake !== stakeRead;
  $("#changed").hidden = !isHeld;
  $$("form[method=post] button", main).forEach((button) => (button.disabled = isHeld));
}

// Aimed at: where the pointer rests, what lies there, and when that came without the pointer going to it.
// It outlasts the page, since the second half of a slow double click lands on the next one.
let aim = JSON.parse(sessionStorage.getItem("aim"));

function choiceAt({ x, y }) {
  const control = document.elementFromPoint(x, y)?.closest(DECIDING);
  if (!control) return "";
  const { stake } = control.closest("[data-stake]")?.dataset ?? {};
  return [stake, control.form?.dataset.draft, control.dataset.action, control.value].join();
}

function noteArrival() {
  if (aim && choiceAt(aim) !== aim.choice) aim = { ...aim, choice: choiceAt(aim), arrivedAt: Date.now() };
}

function isUnreadAt({ x, y }) {
  noteArrival();
  const isResting = aim && Math.hypot(x - aim.x, y - aim.y) <= TREMOR_PIXELS;
  return isResting && Date.now() - aim.arrivedAt < READING_MS;
}

function takeAim({ x, y }) {
  if (!isUnreadAt({ x, y })) aim = { x, y, choice: choiceAt({ x, y }), arrivedAt: 0 };
}

function refuseUnaimed(event) {
  if (!event.detail) return; // a key, or a script
  if (event.target.closest(DECIDING) && isUnreadAt(event)) {
    event.preventDefault();
    event.stopPropagation();
    announce("Nothing was decided: this came under your pointer just now. Read it, then click again.");
  }
  takeAim(event);
  sessionStorage.setItem("aim", JSON.stringify(aim));
}

export function setUpSeen() {
  $("#changed button").addEventListener("click", () => {
    stakeRead = main.dataset.stake;
    holdIfChanged();
  });
  noteArrival();
  new MutationObserver(noteArrival).observe(main, { subtree: true, childList: true, attributes: true });
  document.addEventListener("mousemove", takeAim);
  document.addEventListener("click", refuseUnaimed, { capture: true });
  // Someone who scrolls or types is looking at the page as it is.
  for (const type of ["wheel", "touchmove", "keydown", "beforeinput"]) addEventListener(type, () => (aim = null), { passive: true });
}
