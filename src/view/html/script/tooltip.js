import { make } from "./dom.js";

/** @typedef {{text: string, tone?: string, value?: string}} TipLine */

const tip = make("div", "tip");
const TIP_GAP = 14;

/** @param {TipLine} line */
function tipLine({ text, tone, value }) {
  const name = make("span", tone ? "key" : "", text);
  if (tone) name.style.setProperty("--tone", `var(--${tone})`);
  return make("div", "", name, make("b", "", value ?? ""));
}

/**
 * With no lines, hides it.
 * @param {TipLine[]} lines
 * @param {MouseEvent} pointer
 */
export function showTip(lines, { clientX, clientY }) {
  if (lines.length === 0) return tip.remove();
  tip.replaceChildren(...lines.map(tipLine));
  document.body.append(tip);
  /** @type {(at: number, size: number, room: number) => string} */
  const place = (at, size, room) =>
    `${Math.max(at + TIP_GAP + size > room ? at - TIP_GAP - size : at + TIP_GAP, 0)}px`;
  tip.style.left = place(clientX, tip.offsetWidth, document.documentElement.clientWidth);
  tip.style.top = place(clientY, tip.offsetHeight, innerHeight);
}
