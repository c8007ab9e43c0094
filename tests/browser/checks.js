const assert = require("node:assert/strict");

/**
 * @import { Locator, Page } from "playwright-core"
 * @typedef {(page: Page, setting: {isDark: boolean, text: string}) => Promise<void>} Check
 */

/**
 * What a card's first canvas shows, once it has been drawn.
 * @param {Locator} card
 */
function picture(card) {
  const canvas = card.locator("canvas").first();
  return canvas.evaluate(async (/** @type {HTMLCanvasElement} */ it) => {
    await new Promise(requestAnimationFrame);
    return it.toDataURL();
  });
}

/**
 * The tooltips met on the way along the first lane of the timeline, or along a chart.
 * @param {Locator} card
 */
function sweep(card) {
  const plot = card.locator(".u-over").first();
  return plot.evaluate((it) => {
    const { left, top, width } = it.getBoundingClientRect();
    const tips = Array.from({ length: width }, (_, x) => {
      it.dispatchEvent(new MouseEvent("mousemove", { clientX: left + x, clientY: top + 15 }));
      const tip = document.querySelector(".tip");
      return tip?.querySelector("img") ? "MARKUP" : (tip?.textContent ?? "");
    });
    return [...new Set(tips)].join("\n");
  });
}

/** @type {Check} */
async function says(page, { text }) {
  assert.ok((await page.locator("body").innerText()).includes(text), `the page lacks ${text}`);
  await page.setViewportSize({ width: 360, height: 700 });
  await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth);
}

/** @type {Check} */
async function themes(page, { isDark }) {
  const looksDark = () =>
    page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)) < 128);
  const timeline = page.locator(".timeline");
  const before = await picture(timeline);
  assert.equal(await looksDark(), isDark);
  await page.click("#theme");
  assert.equal(await looksDark(), !isDark);
  assert.notEqual(await picture(timeline), before);
}

/** @type {Check} */
async function sorts(page) {
  const table = page.getByRole("table", { name: "Calls", exact: true });
  const column = (/** @type {number} */ n) => table.locator(`td:nth-child(${n})`).allTextContents();
  const counts = async () => (await column(3)).map((text) => Number(text.replaceAll(",", "")));
  const [names, unsorted] = [await column(1), await counts()];
  const rising = unsorted.toSorted((a, b) => a - b);
  assert.notDeepEqual(unsorted, rising.toReversed());
  await table.getByRole("button", { name: "Count" }).click();
  assert.deepEqual(await counts(), rising.toReversed());
  await table.getByRole("button", { name: "Count" }).click();
  assert.deepEqual(await counts(), rising);
  await table.getByRole("button", { name: "Call" }).click();
  assert.deepEqual(await column(1), names.toSorted(new Intl.Collator("en").compare));

  assert.equal(await table.locator("tbody tr:visible").count(), 10);
  await page.getByRole("button", { name: `Show ${names.length} rows` }).click();
  assert.equal(await table.locator("tbody tr:visible").count(), names.length);
}

/** @type {Check} */
async function zooms(page) {
  const card = page.locator(".timeline").first();
  const [plot, shown] = [card.locator(".u-over"), () => card.locator("output").innerText()];
  const [whole, drawn] = [await shown(), await picture(card)];
  const ways = [
    () => card.getByRole("button", { name: "Zoom in" }).click(),
    () => card.locator(".tracks").press("+"),
    () => plot.dispatchEvent("wheel", { deltaY: -200, ctrlKey: true }),
    () => plot.dragTo(plot, { sourcePosition: { x: 90, y: 9 }, targetPosition: { x: 300, y: 9 } }),
  ];
  for (const zoom of ways) {
    await zoom();
    assert.notEqual(await shown(), whole, `${zoom}`);
    assert.ok((await picture(card)) !== drawn, `${zoom}`);
    await card.getByRole("button", { name: "Show it all" }).click();
    assert.equal(await shown(), whole);
    assert.ok((await picture(card)) === drawn);
  }
  const about = await card.locator(".about:visible").innerText();
  await card.locator(".tabs button").last().click();
  assert.notEqual(await card.locator(".about:visible").innerText(), about);
  assert.ok((await picture(card)) !== drawn);
}

/** @type {Check} */
async function showsStall(page) {
  assert.match(await sweep(page.locator(".charts")), /A frame of .*: own code \+/);
  const lanes = await page.locator(".lanes li").allInnerTexts();
  assert.match(lanes.join("|"), /^Thread \d+\|(Console\|)?~ Stream 1 .*\|~ Stream 2 /);
}

/** @type {Check} */
async function keepsText(page, { text }) {
  assert.ok((await page.title()).includes(text.slice(0, 20)));
  for (const holder of [".finding", "td code", "figcaption"]) {
    assert.ok((await page.locator(holder).allInnerTexts()).join().includes(text), holder);
  }
  assert.equal(
    await page
      .locator("td")
      .and(page.getByTitle(text, { exact: true }))
      .count(),
    1,
  );
  const tips = await sweep(page.locator(".timeline"));
  assert.ok(tips.includes(text) && !tips.includes("MARKUP"), tips);
  assert.equal(await page.locator("img, [onerror]").count(), 0);
}

/** @type {Record<string, Check>} */
exports.checks = { says, themes, sorts, zooms, showsStall, keepsText };
