// Brings the page to new HTML by changing only what differs, so that focus, scroll, typed text
// and open details stay as they are.

/**
 * An element with an id is matched by it, wherever it has moved. A `<template>` stands for the
 * element with its id, unchanged.
 * @param {HTMLElement} root
 * @param {string} html
 */
export function morph(root, html) {
  const wanted = document.createElement("template");
  wanted.innerHTML = html;
  const known = new Map([...root.querySelectorAll("[id]")].map((it) => [it.id, it]));
  const focused = document.activeElement;
  const refuge = focused?.parentElement?.closest("[tabindex]");
  children(root, wanted.content, known);
  if (focused !== document.activeElement) {
    const next = [focused, refuge, root].find((it) => it?.isConnected);
    if (next instanceof HTMLElement) next.focus({ preventScroll: true });
  }
}

/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.id : "");

/**
 * @param {Element} parent
 * @param {ParentNode} wanted
 * @param {Map<string, Element>} known
 */
function children(parent, wanted, known) {
  const nodes = [...wanted.childNodes];
  // Those that leave go first, or all that follow them would have to move.
  const staying = new Set(nodes.map(idOf));
  for (const child of [...parent.children]) {
    if (child.id && !staying.has(child.id)) child.remove();
  }
  let cursor = parent.firstChild;
  for (const node of nodes) {
    const old = idOf(node) ? known.get(idOf(node)) : cursor && !idOf(cursor) ? cursor : undefined;
    const isSame = node instanceof HTMLTemplateElement;
    const kept = old && (isSame || old.nodeName === node.nodeName) ? old : node.cloneNode();
    if (kept === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(kept, cursor);
    if (isSame) continue;
    if (kept instanceof Element && node instanceof Element) {
      attributes(kept, node);
      children(kept, node, known);
    } else if (kept.nodeValue !== node.nodeValue) {
      kept.nodeValue = node.nodeValue;
    }
    // A child may have been taken from further on.
    cursor = kept.nextSibling;
  }
  while (cursor) {
    const next = cursor.nextSibling;
    cursor.remove();
    cursor = next;
  }
}

/**
 * @param {Element} element
 * @param {Element} wanted
 */
function attributes(element, wanted) {
  for (const name of element.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}
