// Elements. Text enters the page only as text nodes and attribute values, and the page's policy forbids anything else.

const svgTags = new Set(["svg", "g", "path", "rect", "title"]);

// h makes an element. Attributes and children that are false or absent are left out, and so is empty text.
export function h(tag, attributes, ...children) {
  const present = value => value !== false && value != null;
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(child => present(child) && child !== ""));
  return element;
}

// patch gives parent the children wanted. It changes only what differs, so that
// focus, scrolling, selected text and an open menu outlast a refresh.
export function patch(parent, wanted) {
  for (const [i, fresh] of wanted.entries()) {
    const old = parent.childNodes[i];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (old.nodeType !== Node.TEXT_NODE) patchElement(old, fresh);
    else if (old.data !== fresh.data) old.data = fresh.data;
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patchElement(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const value = fresh.value;
  patch(old, [...fresh.childNodes]);
  if (old.matches("select, input:not(:focus)") && old.value !== value) old.value = value;
}

// fill is patch for children as h takes them.
export const fill = (parent, ...children) => patch(parent, [...h("div", {}, children).childNodes]);

// part returns one of the elements of index.html, which are always there.
export const part = id => /** @type {HTMLElement} */ (document.getElementById(id));
export const all = selector => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
export const first = selector => all(selector).at(0);
export const focused = () => /** @type {HTMLElement} */ (document.activeElement ?? document.body);

export const tag = (text, colour = "soft") => h("span", { class: `tag ${colour}` }, text);
export const soft = text => h("span", { class: "soft" }, text);
export const mono = text => h("span", { class: "mono", title: text }, text);
export const empty = (title, text) => h("p", { class: "empty" }, h("strong", {}, title), text);
export const card = (...children) => h("div", { class: "card" }, children);
export const remark = (text, colour = "soft") => h("section", { class: `${colour} wrap` }, text);
export const facts = pairs => h("section", {}, h("dl", { class: "facts" },
  pairs.filter(Boolean).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])));
