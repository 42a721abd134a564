// All that players have typed goes into the page through these functions, as text and never as HTML.

/**
 * Returns the element with an ID, and checks its class.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new TypeError(`the page has no ${kind.name} #${id}`);
  return element;
}

/**
 * Makes an element. Strings become text nodes.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {(string | Node)[]} children
 */
export function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/**
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  const element = find(id, HTMLElement);
  if (element.textContent !== text) element.textContent = text;
}

/** @param {"lobby" | "match"} shown */
export function showScreen(shown) {
  for (const id of ["lobby", "match"]) find(id, HTMLElement).hidden = id !== shown;
}

/**
 * Shows why something has failed. The empty string clears the notice.
 * @param {unknown} problem
 */
export function notify(problem) {
  setText("notice", problem instanceof Error ? problem.message : String(problem));
}
