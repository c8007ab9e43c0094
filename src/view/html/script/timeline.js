import { all, dataOf, make, one } from "./dom.js";
import { AXIS_HEIGHT, extent, font, timePlot } from "./plot.js";
import { colour } from "./theme.js";
import { duration, moment } from "./time.js";
import { Zoom } from "./zoom.js";

/**
 * As timeline.rs writes them. A span starts from its excerpt's start.
 * @import { Stretch } from "./zoom.js"
 * @typedef {{name: string, detail: string, tone: string}} Label
 * @typedef {[start: number, length: number, label: number, events: number]} Span
 * @typedef {{name: string, estimated: boolean, spans: Span[]}} Lane
 * @typedef {Stretch & {focus: Stretch, lanes: Lane[], labels: Label[]}} Excerpt
 */

const LANE_HEIGHT = 30;
const LANE_MARGIN = 4;
const FOCUS_HEIGHT = 8;
const NARROWEST_LABELLED = 36;

/** @type {(excerpt: Excerpt, span: Span) => Stretch} */
const stretchOf = (excerpt, [start, length]) => ({
  start: excerpt.start + start,
  end: excerpt.start + start + length,
});

/** @type {(label: Label, span: Span) => string} */
const nameOf = ({ name }, [, , , events]) =>
  events > 1 ? `${name} and ${(events - 1).toLocaleString("en")} more` : name;

/**
 * @param {uPlot} plot
 * @param {Excerpt} excerpt
 */
function drawLanes(plot, excerpt) {
  const [{ ctx, bbox }, pixel] = [plot, uPlot.pxRatio];
  const height = (LANE_HEIGHT - 2 * LANE_MARGIN) * pixel;
  ctx.save();
  Object.assign(ctx, { font: font(pixel), textAlign: "left", textBaseline: "middle" });
  const focus = extent(plot, excerpt.focus);
  if (focus) {
    ctx.fillStyle = colour("focus");
    ctx.fillRect(focus[0], 0, focus[1], bbox.top + bbox.height);
    ctx.fillStyle = colour("faint");
    ctx.fillRect(focus[0], 0, focus[1], 3 * pixel);
  }
  excerpt.lanes.forEach(({ spans, estimated }, row) => {
    const top = bbox.top + (row * LANE_HEIGHT + LANE_MARGIN) * pixel;
    for (const span of spans) {
      const place = extent(plot, stretchOf(excerpt, span));
      if (!place) continue;
      const [[left, width], label] = [place, excerpt.labels[span[2]]];
      ctx.fillStyle = colour(label.tone, estimated ? 0.45 : 1);
      ctx.fillRect(left, top, width > 4 * pixel ? width - pixel : width, height);
      if (width < NARROWEST_LABELLED * pixel) continue;
      ctx.save();
      ctx.beginPath();
      ctx.rect(left, top, width - 4 * pixel, height);
      ctx.clip();
      ctx.fillStyle = colour(estimated ? "ink" : "on-tone");
      ctx.fillText(nameOf(label, span), left + 5 * pixel, top + height / 2 + pixel);
      ctx.restore();
    }
  });
  ctx.restore();
}

/**
 * @param {Excerpt} excerpt
 * @param {number} at
 * @param {number} perPixel
 * @param {number} top
 */
function describeSpan(excerpt, at, perPixel, top) {
  const lane = excerpt.lanes[Math.floor(top / LANE_HEIGHT)];
  /** @type {(slack: number) => Span | undefined} */
  const within = (slack) =>
    lane?.spans.findLast((span) => {
      const { start, end } = stretchOf(excerpt, span);
      return start - slack <= at && at <= end + slack;
    });
  const span = within(0) ?? within(3 * perPixel);
  if (!span) return [];
  const [label, about] = [excerpt.labels[span[2]], lane.estimated ? "~" : ""];
  const start = moment(stretchOf(excerpt, span).start, perPixel, excerpt.end);
  const lines = [span[3] > 1 ? "merged, with the gaps between them" : label.detail];
  lines.push(`${lane.name}, from ${about}${start}`);
  return [
    { text: nameOf(label, span), tone: label.tone, value: about + duration(span[1]) },
    ...lines.filter(Boolean).map((text) => ({ text })),
  ];
}

/** @param {HTMLElement} card */
export function drawTimeline(card) {
  const excerpts = /** @type {Excerpt[]} */ (dataOf(card));
  const [tabs, captions] = [all(card, ".tabs button"), all(card, ".about")];
  const zoom = new Zoom(card);
  let excerpt = excerpts[0];
  const plot = timePlot(one(card, ".plot"), zoom, {
    height: 100,
    padding: [FOCUS_HEIGHT, 24, 0, 0],
    data: [
      [0, 1],
      [null, null],
    ],
    series: [{}, {}],
    y: { range: [0, 1] },
    yAxis: { show: false },
    hooks: { draw: [(plot) => drawLanes(plot, excerpt)] },
    describe: (...pointer) => describeSpan(excerpt, ...pointer),
  });
  /** @param {number} chosen */
  const choose = (chosen) => {
    excerpt = excerpts[chosen];
    tabs.forEach((tab, index) => {
      tab.ariaPressed = String(index === chosen);
      captions[index].hidden = index !== chosen;
    });
    one(card, ".lanes").replaceChildren(...excerpt.lanes.map(({ name }) => make("li", "", name)));
    const height = FOCUS_HEIGHT + excerpt.lanes.length * LANE_HEIGHT + AXIS_HEIGHT;
    plot.setSize({ width: plot.width, height });
    zoom.reset(excerpt);
  };
  for (const [index, tab] of tabs.entries()) tab.addEventListener("click", () => choose(index));
  choose(0);
}
