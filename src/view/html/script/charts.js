import { all, dataOf, one } from "./dom.js";
import { axis, extent, timePlot } from "./plot.js";
import { colour } from "./theme.js";
import { duration, moment } from "./time.js";
import { Zoom } from "./zoom.js";

/**
 * As charts.rs writes them.
 * @import { Stretch } from "./zoom.js"
 * @typedef {{name: string, tone: string, values: (number | null)[]}} Series
 * @typedef {Stretch & {tone: string, text: string}} Mark
 * @typedef {object} Chart
 * @property {"times" | "percentages" | "stack"} kind
 * @property {Stretch[]} periods
 * @property {Series[]} series each with a value for each period
 * @property {Mark[]} marks
 */

/** Past this ratio, a stall would flatten the other frames on a linear scale. */
const WIDEST_LINEAR_RANGE = 30;
const MARK_HEIGHT = 5;

/**
 * Each period is a level step, and the line breaks where nothing was observed.
 * @param {Chart} chart
 * @returns {uPlot.AlignedData}
 */
function steps({ kind, periods, series }) {
  const corners = periods.flatMap(({ start, end }, index) => {
    // Several threads' frames can overlap.
    const next = periods[index + 1]?.start ?? end;
    const gap = next - end > (end - start) / 2 ? [{ at: end, index: -1 }] : [];
    return [{ at: start, index }, { at: Math.min(end, next), index }, ...gap];
  });
  /** @type {(row: number, index: number) => number | null} */
  const height = (row, index) =>
    kind === "stack" && index >= 0
      ? series.slice(0, row + 1).reduce((sum, { values }) => sum + (values[index] ?? 0), 0)
      : (series[row].values[index] ?? null);
  const lines = series.map((_, row) => corners.map(({ index }) => height(row, index)));
  return [corners.map(({ at }) => at), ...lines.reverse()];
}

/**
 * @param {uPlot} plot
 * @param {Mark[]} marks
 */
function drawMarks(plot, marks) {
  const { ctx, bbox } = plot;
  const cap = MARK_HEIGHT * uPlot.pxRatio;
  ctx.save();
  for (const mark of marks) {
    const [left, width] = extent(plot, mark) ?? [];
    if (left === undefined || width === undefined) continue;
    ctx.fillStyle = colour(mark.tone, 0.1 / Math.sqrt(marks.length));
    ctx.fillRect(left, bbox.top, width, bbox.height);
    ctx.fillStyle = colour(mark.tone);
    ctx.fillRect(
      left - Math.max(cap - width, 0) / 2,
      bbox.top - cap * 1.5,
      Math.max(width, cap),
      cap,
    );
  }
  ctx.restore();
}

/**
 * One for all the charts of times, so that two runs can be compared by eye.
 * @param {Chart[]} charts
 * @returns {uPlot.Scale}
 */
function scaleOfTimes(charts) {
  const series = charts.flatMap(({ kind, series }) => (kind === "times" ? series : []));
  const known = series.flatMap(({ values }) => values.flatMap((value) => (value ? [value] : [])));
  const [least, most] = [Math.min(...known), Math.max(1, ...known)];
  return most > least * WIDEST_LINEAR_RANGE
    ? { distr: 3, range: () => [least / 1.5, most * 1.5] }
    : { range: [0, most * 1.1] };
}

/**
 * @param {HTMLElement} figure
 * @param {Chart} chart
 * @param {uPlot.Scale} y
 * @param {Zoom} zoom
 */
function drawChart(figure, chart, y, zoom) {
  const { kind, periods, series, marks } = chart;
  /** @type {(value: number) => string} */
  const format = (value) => (kind === "times" ? duration(value) : `${Math.round(value)}%`);
  /** @type {(it: Series, row: number) => uPlot.Series} */
  const line = ({ tone }, row) => ({
    stroke: () => colour(tone),
    fill: () => colour(tone, kind === "stack" ? 1 : row ? 0 : 0.12),
    width: kind === "stack" ? 0 : 1.5,
    // A limit is often at 100% just when the use is, and has to show from under it.
    ...(kind === "percentages" && row > 0 && { width: 5, dash: [6, 4] }),
    points: { show: false },
  });
  timePlot(one(figure, ".plot"), zoom, {
    height: kind === "times" ? 170 : 110,
    padding: [MARK_HEIGHT * 2, 24, 0, 0],
    data: steps(chart),
    series: [{}, ...series.map(line).reverse()],
    y,
    yAxis: {
      ...axis(),
      size: 58,
      filter: (_plot, ticks) => ticks,
      values: (_plot, ticks) => ticks.map(format),
      ...(y.distr && { splits: (_plot, _axis, least, most) => decades(least, most) }),
    },
    hooks: { drawAxes: [(plot) => drawMarks(plot, marks)] },
    describe: (at, perPixel) => {
      /** @type {(it: Stretch, slack: number) => boolean} */
      const holds = ({ start, end }, slack) => start - slack <= at && at <= end + slack;
      const index = periods.findIndex((period) => holds(period, 0));
      const values = series.map(({ name, tone, values }) => {
        const value = values[index] ?? null;
        return { text: name, tone, value: value === null ? "not observed" : format(value) };
      });
      const near = marks.filter((mark) => holds(mark, perPixel * MARK_HEIGHT));
      return [{ text: `At ${moment(at, perPixel, zoom.whole.end)}` }, ...values, ...near];
    },
  });
}

/**
 * The powers of ten in a range.
 * @param {number} least
 * @param {number} most
 */
function decades(least, most) {
  const powers = Array.from({ length: 16 }, (_, power) => 10 ** power);
  return powers.filter((power) => least <= power && power <= most);
}

/** @param {HTMLElement} card */
export function drawCharts(card) {
  const zoom = new Zoom(card);
  zoom.reset({ start: Number(card.dataset.start), end: Number(card.dataset.end) });
  const figures = all(card, "figure");
  const charts = /** @type {Chart[]} */ (figures.map(dataOf));
  const times = scaleOfTimes(charts);
  charts.forEach((chart, index) => {
    drawChart(figures[index], chart, chart.kind === "times" ? times : { range: [0, 100] }, zoom);
  });
}
