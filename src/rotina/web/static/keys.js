// Shortcuts. A key presses whatever has it as its data-key: in the focused row, or else outside every row.

import { visit } from "./pages.js";

let isGoing = false;

export function onKey(event) {
  const { key, target } = event;
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) return target.form?.requestSubmit();
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const row = target.closest("[data-row]");
  if (target.matches("input, textarea, select")) {
    if (key === "Escape") (row ?? document.getElementById("main")).focus({ preventScroll: true });
    return;
  }
  const deed = deedOf(key, row, target);
  isGoing = !isGoing && key === "g";
  if (!deed) return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(key)) deed();
}

function deedOf(key, row, target) {
  const marked = (name, within) => [...within.querySelectorAll(`[data-${name}="${CSS.escape(key)}"]`)];
  if (isGoing) return pressing(marked("go", document)[0]);
  if (key === "?") return () => document.getElementById("help").showModal();
  if (document.getElementById("task-form")) return null; // a stray key must not cost what was typed
  if (key === "j" || key === "k") return () => step(row, key === "j" ? 1 : -1);
  if (key === "n") return () => visit("/new");
  if (key === "Enter") return target === row && pressing(row.querySelector("[data-open]"));
  const outside = marked("key", document).find((each) => !each.closest("[data-row]"));
  return pressing((row && marked("key", row)[0]) ?? outside);
}

function pressing(element) {
  return element && (() => (element.matches("input, select") ? element.focus() : element.click()));
}

function step(row, direction) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const next = rows[row ? rows.indexOf(row) + direction : 0];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}
