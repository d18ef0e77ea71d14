// Signs in, and connects what a person does to the modules that carry it out.

import { act, toast } from "./actions.js";
import { onKey } from "./keys.js";
import { refresh, visit } from "./pages.js";
import { signIn } from "./server.js";
import { enliven } from "./task-form.js";

const THEME = "rotina.theme";
let taskBody;

const filledIn = (form, submitter) => [...new FormData(form, submitter)].filter(([, value]) => value);
const addressOf = (form) => `${form.getAttribute("action")}?${new URLSearchParams(filledIn(form))}`;

function onClick(event) {
  const { target } = event;
  const link = target.closest("a[href]");
  const button = target.closest("button");
  if (link) {
    if (link.hasAttribute("target") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    visit(link.getAttribute("href"));
  } else if (button) {
    press(button);
  } else if (getSelection().isCollapsed) {
    target.closest("tr[data-row], .task")?.querySelector("[data-open]").click();
  }
}

function press(button) {
  if (button.dataset.send) act(button, button.name ? { [button.name]: button.value } : {});
  else if (button.closest("dialog")) button.closest("dialog").close(button.value);
  else if ("help" in button.dataset) document.getElementById("help").showModal();
  else if ("skip" in button.dataset) document.getElementById("main").focus();
  else if ("switchTheme" in button.dataset) switchTheme();
}

function onSubmit(event) {
  const form = event.target;
  event.preventDefault();
  if (!form.dataset.send) visit(addressOf(form));
  else act(form, form.id === "task-form" ? taskBody() : Object.fromEntries(filledIn(form, event.submitter)));
}

function onInput({ target: { form } }) {
  if (form && "filter" in form.dataset) visit(addressOf(form), { replace: true, inPlace: true });
}

function onToggle({ target }) {
  if (target.matches(".reply[open]")) target.querySelector("textarea").focus();
}

// Switching back to what the system has follows the system again.
function switchTheme() {
  if (localStorage.getItem(THEME)) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
  applyTheme();
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
}

async function arrive() {
  const code = new URLSearchParams(location.hash.slice(1)).get("sign-in");
  if (code) history.replaceState(null, "", location.pathname);
  const refusal = code && (await signIn(code).catch((error) => error.message));
  await refresh();
  if (refusal && document.getElementById("signed-out")) toast(refusal, "bad");
}

document.addEventListener("click", onClick);
document.addEventListener("submit", onSubmit);
document.addEventListener("input", onInput);
document.addEventListener("keydown", onKey);
document.addEventListener("toggle", onToggle, { capture: true });
document.addEventListener("entered", () => {
  const form = document.getElementById("task-form");
  taskBody = form && enliven(form);
});
addEventListener("popstate", arrive);
history.scrollRestoration = "manual";
applyTheme();
arrive();
