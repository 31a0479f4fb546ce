// Makes a part of the page like a newer copy of it, touching only what differs, in a way that can be undone.

/** @typedef {Array<() => void>} Undo */

/** Attributes that the person or the script sets, and of which the server knows nothing. */
const ownAttributes = new Set(["open", "aria-busy"]);

/**
 * Patches old in place, and leaves fresh as it is. Elements with an id are matched by it, and others by their place.
 * @param {Node} old
 * @param {Node} fresh
 * @returns {() => void} What puts back the very nodes that were there.
 */
export function patch(old, fresh) {
  /** @type {Undo} */
  const undo = [];
  patchNode(old, fresh, undo);
  return () => {
    for (const step of undo.reverse()) step();
  };
}

/** @type {(node: Node) => string} */
const keyOf = (node) => (node instanceof Element ? (node.getAttribute("id") ?? "") : "");

/** @type {(old: Node, fresh: Node, undo: Undo) => void} */
function patchNode(old, fresh, undo) {
  if (old.isEqualNode(fresh)) return;
  if (old instanceof Element && fresh instanceof Element) {
    patchAttributes(old, fresh, undo);
    patchChildren(old, fresh, undo);
  } else if (old instanceof CharacterData && fresh instanceof CharacterData) {
    const was = old.data;
    if (fresh.data.startsWith(was)) {
      // Output that only grows keeps its selection.
      old.appendData(fresh.data.slice(was.length));
    } else {
      old.data = fresh.data;
    }
    undo.push(() => {
      old.data = was;
    });
  }
}

/** @type {(old: Element, fresh: Element, undo: Undo) => void} */
function patchAttributes(old, fresh, undo) {
  /** @type {(name: string, value: string | null) => void} */
  const set = (name, value) => (value === null ? old.removeAttribute(name) : old.setAttribute(name, value));
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const was = old.getAttribute(name);
    if (was !== fresh.getAttribute(name) && !ownAttributes.has(name)) {
      set(name, fresh.getAttribute(name));
      undo.push(() => set(name, was));
    }
  }
}

/** @type {(old: Element, fresh: Element, undo: Undo) => void} */
function patchChildren(old, fresh, undo) {
  /** @type {(node: ChildNode) => void} */
  const remove = (node) => {
    const next = node.nextSibling;
    node.remove();
    undo.push(() => old.insertBefore(node, next));
  };
  /** @type {(node: ChildNode, before: Node | null) => void} */
  const insert = (node, before) => {
    old.insertBefore(node, before);
    undo.push(() => node.remove());
  };

  // What is gone goes first, so that what stays need not move: a move would cost it the focus.
  const wanted = new Set([...fresh.childNodes].map(keyOf));
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const child of [...old.childNodes].filter(keyOf)) {
    if (wanted.has(keyOf(child))) kept.set(keyOf(child), child);
    else remove(child);
  }

  let at = old.firstChild;
  for (const child of fresh.childNodes) {
    const twin = kept.get(keyOf(child));
    kept.delete(keyOf(child));
    if (twin) {
      while (at && !keyOf(at)) {
        const stale = at;
        at = at.nextSibling;
        remove(stale);
      }
      if (twin !== at) {
        remove(twin);
        insert(twin, at);
        at = twin;
      }
    }
    if (at && keyOf(at) === keyOf(child) && at.nodeName === child.nodeName) {
      patchNode(at, child, undo);
      at = at.nextSibling;
    } else {
      insert(document.importNode(child, true), at);
    }
  }
  while (at) {
    const stale = at;
    at = at.nextSibling;
    remove(stale);
  }
}
