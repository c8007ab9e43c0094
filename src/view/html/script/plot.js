import { colour, themeListeners } from "./theme.js";
import { moment } from "./time.js";
import { showTip } from "./tooltip.js";

/** @import { TipLine } from "./tooltip.js" */
/** @import { Stretch, Zoom } from "./zoom.js" */

export const AXIS_HEIGHT = 26;

/** @param {number} scale */
export function font(scale = 1) {
  return `${11 * scale}px ${getComputedStyle(document.body).fontFamily}`;
}

/** @returns {uPlot.Axis} */
export function axis() {
  return {
    font: font(),
    stroke: () => colour("faint"),
    grid: { stroke: () => colour("grid"), width: 1 },
    ticks: { show: false },
  };
}

/**
 * Where a stretch of time lies on the canvas, cut to what is shown and never too thin to see.
 * @param {uPlot} plot
 * @param {Stretch} stretch
 * @returns {[left: number, width: number] | null}
 */
export function extent(plot, { start, end }) {
  const { left, width } = plot.bbox;
  const from = Math.max(plot.valToPos(start, "x", true), left);
  const to = Math.min(plot.valToPos(end, "x", true), left + width);
  return to < from ? null : [from, Math.max(to - from, uPlot.pxRatio)];
}

/**
 * A plot against time that fills its holder's width, and follows the theme and the zoom.
 * @param {HTMLElement} holder
 * @param {Zoom} zoom
 * @param {Pick<uPlot.Options, "height" | "padding" | "hooks" | "series"> & {
 *   data: uPlot.AlignedData,
 *   y: uPlot.Scale,
 *   yAxis: uPlot.Axis,
 *   describe: (at: number, perPixel: number, top: number) => TipLine[],
 * }} options
 */
export function timePlot(holder, zoom, { data, y, yAxis, describe, ...options }) {
  /** @type {uPlot.Axis} */
  const xAxis = {
    ...axis(),
    size: AXIS_HEIGHT,
    space: 90,
    incrs: Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((it) => it * 10 ** power)).flat(),
    values: (_plot, ticks, _axis, _space, step) =>
      ticks.map((tick) => moment(tick, step, zoom.whole.end)),
  };
  const plot = new uPlot(
    {
      ...options,
      width: holder.clientWidth,
      scales: { x: { time: false, range: () => [zoom.shown.start, zoom.shown.end] }, y },
      axes: [xAxis, yAxis],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 4 } },
    },
    data,
    holder,
  );
  zoom.follow(plot);
  themeListeners.push(() => plot.redraw(false));
  new ResizeObserver(() => {
    const width = holder.clientWidth;
    if (width !== plot.width) plot.setSize({ width, height: plot.height });
  }).observe(holder);
  plot.over.addEventListener("mousemove", (event) => {
    const perPixel = (zoom.shown.end - zoom.shown.start) / plot.over.clientWidth;
    showTip(describe(plot.posToVal(event.offsetX, "x"), perPixel, event.offsetY), event);
  });
  plot.over.addEventListener("mouseleave", (event) => showTip([], event));
  return plot;
}
