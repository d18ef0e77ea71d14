// Talking to Rotina. The key is kept in this origin's storage and not in a cookie, which other ports would get too.

const KEY = "rotina.key";

export async function request(address, { method = "GET", body, key = localStorage.getItem(KEY) } = {}) {
  const offline = document.getElementById("offline");
  const headers = { Authorization: `Bearer ${key ?? ""}`, "Content-Type": "application/json" };
  try {
    const response = await fetch(address, { method, headers, body: body && JSON.stringify(body) });
    const text = await response.text();
    offline.hidden = true;
    return { ok: response.ok, url: response.url, redirected: response.redirected, text };
  } catch {
    offline.hidden = false;
    return null;
  }
}

// Gives the answer's JSON, or throws what to tell the person.
export async function send(route, options) {
  const [method, address] = route.split(" ");
  const answer = await request(address, { method, ...options });
  if (!answer) throw new Error("Rotina did not answer. Is `rotina web` still running?");
  if (!answer.ok) throw new Error(answer.text.startsWith("{") ? JSON.parse(answer.text).error : answer.text);
  return answer.text ? JSON.parse(answer.text) : {};
}

export async function signIn(code) {
  const { key } = await send("POST /sign-in", { key: code });
  localStorage.setItem(KEY, key);
}

export const parse = (html) => new DOMParser().parseFromString(html, "text/html");
