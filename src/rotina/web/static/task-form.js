// The task form: its builder writes a schedule as a phrase, and the server previews whatever is written.

import { parse, request } from "./server.js";

const PAUSE = 120;
const TIMES = ["when", "tz", "limit", "until"];

const PHRASES = {
  once: (value) => `${value("date")} ${value("time")}`,
  interval: (value) => `every ${value("every")}${value("unit")}`,
  hourly: (value) => `hourly at :${value("minute").padStart(2, "0")}`,
  daily: (value) => `daily at ${value("time")}`,
  weekly: (value) => (value("day") ? `every ${value("day")} at ${value("time")}` : ""),
};

// Returns a function that gives what to send: only the fields that differ from what is saved.
export function enliven(form) {
  const { task } = form.dataset;
  const value = (name) => new FormData(form).getAll(`:${name}`).join(",");
  let timer;
  let latest = 0;

  function arrange() {
    for (const part of form.querySelectorAll("[data-action]")) {
      part.hidden = part.disabled = part.dataset.action !== value("action");
    }
    for (const part of form.querySelectorAll("[data-kind]")) {
      part.hidden = !part.dataset.kind.split(" ").includes(value("kind"));
    }
  }

  function changes() {
    return Object.entries(fields(form)).filter(([name, text]) => text !== (saved[name] ?? ""));
  }

  async function preview() {
    const turn = ++latest;
    const times = Object.fromEntries(changes().filter(([name]) => TIMES.includes(name)));
    const answer = await request("/preview", { method: "POST", body: { task, fields: times } });
    if (!answer?.ok || turn !== latest) return;
    form.querySelector("#preview").replaceChildren(...parse(answer.text).body.childNodes);
  }

  form.addEventListener("input", ({ target }) => {
    if (target.name === "when") form.elements[":kind"].forEach((kind) => (kind.checked = false));
    if (target.name === ":kind" || target.closest("#builder")) form.elements.when.value = PHRASES[value("kind")](value);
    arrange();
    clearTimeout(timer);
    timer = setTimeout(preview, PAUSE);
  });

  const tomorrow = new Date();
  tomorrow.setDate(tomorrow.getDate() + 1);
  form.elements[":date"].valueAsNumber = Date.UTC(tomorrow.getFullYear(), tomorrow.getMonth(), tomorrow.getDate());
  arrange();
  const saved = task ? fields(form) : {};
  preview();
  return () => ({ name: task ? undefined : value("name"), fields: Object.fromEntries(changes()) });
}

// A control whose name begins with a colon is the form's own, and no option.
function fields(form) {
  const options = [...form.elements].filter((each) => each.name && !each.name.startsWith(":"));
  const text = (each) => (each.type === "checkbox" ? (each.checked ? "true" : "") : each.value);
  return Object.fromEntries(options.map((each) => [each.name, each.matches(":disabled") ? "" : text(each)]));
}
