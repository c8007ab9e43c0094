// Usage: node visit.js CHECK FILE [TEXT]. Opens a page in Chromium, in light and in dark, and runs one
// of checks.js on it. Anything on the console, or any request, is a failure.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");
const { checks } = require("./checks.js");

async function main() {
  const [check, file, text] = process.argv.slice(2);
  const browser = await chromium.launch({
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    chromiumSandbox: process.getuid?.() !== 0,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
  });
  try {
    for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
      const page = await browser.newPage({ colorScheme });
      const address = pathToFileURL(file).href;
      /** @type {string[]} */
      const complaints = [];
      page.on("console", (message) => complaints.push(message.text()));
      page.on("pageerror", (error) => complaints.push(error.stack ?? error.message));
      page.on("request", (it) => it.url() === address || complaints.push(`asked for ${it.url()}`));
      await page.goto(address);
      assert.deepEqual(complaints, []);
      await checks[check](page, { isDark: colorScheme === "dark", text });
      assert.deepEqual(complaints, []);
    }
  } finally {
    await browser.close();
  }
}

main();
