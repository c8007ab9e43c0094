/**
 * Strings become text nodes, so a name from the traced program is never markup.
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 */
export function all(parent, selector) {
  return [.../** @type {NodeListOf<HTMLElement>} */ (parent.querySelectorAll(selector))];
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 */
export function one(parent, selector) {
  const element = parent.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * The JSON that the command put in a figure.
 * @param {HTMLElement} figure
 * @returns {unknown}
 */
export function dataOf(figure) {
  return JSON.parse(one(figure, "script").textContent);
}
