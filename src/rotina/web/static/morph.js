// Makes a live element like a fresh one, touching only what differs: focus, selection and typed text stay.

export function morph(live, fresh) {
  if (live.nodeType !== Node.ELEMENT_NODE) {
    if (fresh.data.startsWith(live.data)) live.appendData(fresh.data.slice(live.length));
    else live.data = fresh.data;
    return;
  }
  const isLoaded = live.dataset.load && live.dataset.load === fresh.dataset.load;
  if (isLoaded || live.isEqualNode(fresh)) return;
  for (const name of new Set([...live.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === live.getAttribute(name)) continue;
    if (value === null) live.removeAttribute(name);
    else live.setAttribute(name, value);
  }
  morphChildren(live, fresh);
}

function morphChildren(live, fresh) {
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const named = new Map();
  for (const child of [...live.children].filter((child) => child.id)) {
    if (wanted.has(child.id)) named.set(child.id, child);
    else child.remove();
  }
  let cursor = live.firstChild;
  const drop = () => {
    const next = cursor.nextSibling;
    cursor.remove();
    cursor = next;
  };
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? named.get(child.id) : cursor && !cursor.id && cursor.nodeName === child.nodeName && cursor;
    while (match && cursor && cursor !== match && !cursor.id) drop();
    if (match && match === cursor) cursor = cursor.nextSibling;
    else live.insertBefore(match || child, cursor);
    if (match) morph(match, child);
  }
  while (cursor) drop();
}
