// Makes the screen match new HTML, and leaves alone what is the same: focus, scrolling and a finger's target.
// An element is reused only under the same id, so one request's card never turns into another's.

export function patch(shown, wanted) {
  const next = [...wanted.childNodes].filter((node) => !isBlankBetweenBlocks(node));
  const ids = new Set(next.map((node) => node.id));
  for (const node of [...shown.children]) if (node.id && !ids.has(node.id)) node.remove();
  next.forEach((node, index) => {
    const here = shown.childNodes[index] ?? null;
    const same = node.id ? [...shown.children].find((each) => each.id === node.id) : here;
    if (same?.nodeName !== node.nodeName || same.id !== node.id) return shown.insertBefore(node, here);
    if (same !== here) shown.insertBefore(same, here);
    update(same, node);
  });
  while (shown.childNodes.length > next.length) shown.lastChild.remove();
}

function update(shown, wanted) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
  } else if (shown instanceof HTMLTemplateElement) {
    shown.replaceWith(wanted);
  } else {
    for (const { name } of [...shown.attributes]) {
      if (name !== "open" && !wanted.hasAttribute(name)) shown.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    }
    patch(shown, wanted);
  }
}

const isBlankBetweenBlocks = (node) =>
  node.nodeType === Node.TEXT_NODE && !node.data.trim() && !node.parentElement?.closest("p, h2, h3, dd");
