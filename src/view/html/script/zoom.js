import { all, one } from "./dom.js";
import { duration } from "./time.js";

/** @typedef {{start: number, end: number}} Stretch */

const NARROWEST_NS = 200;
/** @type {Record<string, string>} */
const KEYS = { "+": "in", "=": "in", "-": "out", ArrowLeft: "left", ArrowRight: "right", 0: "all" };

/** The stretch of time that a card's plots show, and the controls that change it. */
export class Zoom {
  /** @type {uPlot[]} */
  plots = [];
  whole = { start: 0, end: 1 };
  shown = this.whole;

  /** @param {HTMLElement} card */
  constructor(card) {
    this.readout = one(card, "output");
    /** @type {Record<string, () => void>} */
    const moves = {
      in: () => this.scale(0.5, 0.5),
      out: () => this.scale(2, 0.5),
      left: () => this.pan(-0.25),
      right: () => this.pan(0.25),
      all: () => this.show(this.whole),
    };
    for (const button of all(card, "[data-move]")) {
      button.addEventListener("click", moves[button.dataset.move ?? ""]);
    }
    card.addEventListener("keydown", (event) => {
      if (!(event.key in KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      moves[KEYS[event.key]]();
    });
  }

  /** @param {Stretch} whole */
  reset(whole) {
    this.whole = whole;
    this.show(whole);
  }

  /** @param {Stretch} wanted */
  show(wanted) {
    const { start: least, end: most } = this.whole;
    const length = Math.min(Math.max(wanted.end - wanted.start, NARROWEST_NS), most - least);
    const start = Math.min(Math.max(wanted.start, least), most - length);
    this.shown = { start, end: start + length };
    this.readout.textContent = `${duration(length)} shown`;
    for (const plot of this.plots) plot.setScale("x", { min: start, max: start + length });
  }

  /**
   * @param {number} factor
   * @param {number} pivot the point that stays put, from 0 at the left to 1 at the right
   */
  scale(factor, pivot) {
    const { start, end } = this.shown;
    const growth = Math.max((end - start) * factor, NARROWEST_NS) - (end - start);
    this.show({ start: start - growth * pivot, end: end + growth * (1 - pivot) });
  }

  /** @param {number} share of what is shown */
  pan(share) {
    const { start, end } = this.shown;
    this.show({ start: start + (end - start) * share, end: end + (end - start) * share });
  }

  /** @param {uPlot} plot */
  follow(plot) {
    this.plots.push(plot);
    plot.hooks.setSelect = [
      ({ select: { left, width } }) => {
        if (width === 0) return;
        this.show({ start: plot.posToVal(left, "x"), end: plot.posToVal(left + width, "x") });
        plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
      },
    ];
    plot.over.addEventListener("dblclick", () => this.show(this.whole));
    plot.over.addEventListener("wheel", (event) => this.wheel(event, plot), { passive: false });
  }

  /**
   * A plain wheel is left to scroll the page. A pinch arrives as a wheel with Ctrl.
   * @param {WheelEvent} event
   * @param {uPlot} plot
   */
  wheel(event, { over }) {
    const { deltaX, deltaY } = event;
    if (event.ctrlKey || event.metaKey) {
      this.scale(Math.exp(deltaY / 200), event.offsetX / over.clientWidth);
    } else if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) {
      this.pan((deltaX || deltaY) / over.clientWidth);
    } else {
      return;
    }
    event.preventDefault();
  }
}
