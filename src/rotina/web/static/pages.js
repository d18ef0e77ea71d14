// Going from page to page, and keeping the one that shows up to date.

import { morph } from "./morph.js";
import { parse, request } from "./server.js";

const SECONDS_TO_RETRY = 2;

const loaded = new WeakMap();
let latest = 0;
let timer;
let shown = null;

const app = () => document.getElementById("app");

export async function visit(address, { replace = false, inPlace = false } = {}) {
  history.replaceState({ top: scrollY }, "");
  history[replace ? "replaceState" : "pushState"](null, "", address);
  shown = inPlace ? location.href : null;
  await refresh();
}

export async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  const answer = await request(location.href);
  if (turn !== latest) return;
  if (answer) show(answer);
  const seconds = shown === location.href ? Number(app().dataset.refresh) : SECONDS_TO_RETRY;
  if (seconds && !document.hidden) timer = setTimeout(refresh, seconds * 1000);
}

function show(answer) {
  const page = parse(answer.text);
  const fresh = page.getElementById("app");
  if (!fresh) return void document.getElementById("main").replaceChildren(answer.text);
  if (answer.redirected) history.replaceState(null, "", answer.url);
  document.title = page.title;
  document.body.classList.add("settled");
  if (shown === location.href) update(fresh);
  else enter(fresh);
  app().querySelectorAll("[data-load]").forEach(load);
}

function enter(fresh) {
  shown = location.href;
  app().replaceWith(fresh);
  (fresh.querySelector("[data-focus]") ?? fresh.querySelector("main")).focus({ preventScroll: true });
  scrollTo(0, history.state?.top ?? 0);
  document.dispatchEvent(new Event("entered"));
}

function update(fresh) {
  const rows = () => [...document.querySelectorAll("[data-row]")];
  const row = document.activeElement.closest("[data-row]");
  const place = rows().indexOf(row);
  const end = document.documentElement.scrollHeight - innerHeight;
  const follows = document.querySelector("[data-follow]") && scrollY > 0 && scrollY > end - 40;
  morph(app(), fresh);
  if (follows) scrollTo(0, document.documentElement.scrollHeight);
  if (!row || row.isConnected) return;
  // A request never takes the focus by itself, or a key meant for one could approve the next.
  const heir = rows()[place] ?? rows().at(-1);
  if (!heir?.matches(".request")) heir?.focus({ preventScroll: true });
}

async function load(part) {
  const address = part.dataset.load;
  if (loaded.get(part) === address) return;
  loaded.set(part, address);
  const answer = await request(address);
  if (!answer) return void loaded.delete(part);
  if (part.dataset.load !== address) return;
  const { body } = parse(answer.text);
  const problem = body.querySelector("[data-problem]");
  if (problem) problem.className = "banner bad lines";
  part.replaceChildren(...(problem ? [problem] : body.childNodes));
}

document.addEventListener("visibilitychange", () => !document.hidden && app().dataset.refresh && refresh());
