import { make, one } from "./dom.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
/** @type {Map<string, string>} */
const colours = new Map();
/** @type {(() => void)[]} */
export const themeListeners = [];

/**
 * A colour of the style sheet, in a form that a canvas takes.
 * @param {string} tone
 * @param {number} opacity
 */
export function colour(tone, opacity = 1) {
  let known = colours.get(tone);
  if (!known) {
    const probe = document.body.appendChild(make("i", ""));
    probe.style.color = `var(--${tone})`;
    known = getComputedStyle(probe).color;
    probe.remove();
    colours.set(tone, known);
  }
  return opacity === 1 ? known : known.replace(")", `, ${opacity})`);
}

function themeChanged() {
  colours.clear();
  for (const listener of themeListeners) listener();
}

export function offerThemes() {
  prefersDark.addEventListener("change", themeChanged);
  one(document, "#theme").addEventListener("click", () => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme ? style.colorScheme === "dark" : prefersDark.matches;
    style.colorScheme = isDark ? "light" : "dark";
    themeChanged();
  });
}
