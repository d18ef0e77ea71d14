// What a button or form does is declared on it: data-send="METHOD address", and then
// data-confirm (asked first), data-done (said afterwards) and data-then (where to go), in which {key} is the answer's.

import { refresh, visit } from "./pages.js";
import { send } from "./server.js";

const SECONDS_SHOWN = { good: 4, bad: 12 };

export async function act(element, body) {
  const { send: route, confirm, done, then } = element.dataset;
  if (element.ariaBusy || (confirm && !(await confirmed(confirm, element.textContent)))) return;
  element.ariaBusy = "true";
  try {
    const answer = await send(route, { body });
    const filled = (text, encode = String) => text.replace(/\{(\w+)\}/g, (_, key) => encode(answer[key]));
    if (done) toast(filled(done), "good");
    const next = then && filled(then, encodeURIComponent);
    await (next && next !== location.pathname ? visit(next) : refresh());
  } catch (error) {
    complain(element, error.message);
  } finally {
    element.ariaBusy = null;
  }
}

function complain(element, text) {
  const place = element.querySelector("[data-error]");
  if (!place) return toast(text, "bad");
  place.replaceChildren(sentence(text));
  place.hidden = false;
  const field = element.elements[text.match(/^--([\w-]+)/)?.[1]];
  field?.closest("details")?.setAttribute("open", "");
  field?.closest(".field")?.after(place);
  place.scrollIntoView({ block: "nearest" });
  field?.focus();
}

export function toast(text, tone) {
  const note = sentence(text);
  note.className = tone;
  note.onclick = () => getSelection().isCollapsed && note.remove();
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), SECONDS_SHOWN[tone] * 1000);
}

function sentence(text) {
  const made = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const paragraph = made("p", "");
  paragraph.append(...text.split("`").map((part, at) => (at % 2 ? made("code", part) : part)));
  return paragraph;
}

function confirmed(question, verb) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector(".danger").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
