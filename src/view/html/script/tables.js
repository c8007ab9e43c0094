import { all, one } from "./dom.js";

const collator = new Intl.Collator("en", { numeric: true });

/**
 * What is unknown goes last, whichever way the rest is sorted.
 * @param {HTMLTableSectionElement} body
 * @param {number} column
 * @param {number} way 1 for ascending, -1 for descending
 */
function sortRows(body, column, way) {
  const keyed = [...body.rows].map((row) => {
    const { dataset, classList, textContent } = row.cells[column];
    const unknown = Number(classList.contains("unknown"));
    return { row, unknown, key: Number(dataset.key), text: textContent };
  });
  keyed.sort(
    (a, b) => a.unknown - b.unknown || way * (a.key - b.key || collator.compare(a.text, b.text)),
  );
  body.replaceChildren(...keyed.map(({ row }) => row));
}

/** @param {HTMLElement} card */
export function makeSortable(card) {
  const body = /** @type {HTMLTableSectionElement} */ (one(card, "tbody"));
  const headers = all(card, "th");
  headers.forEach((header, column) => {
    header.addEventListener("click", () => {
      const descends = header.ariaSort
        ? header.ariaSort === "ascending"
        : header.classList.contains("figure");
      for (const other of headers) other.ariaSort = null;
      header.ariaSort = descends ? "descending" : "ascending";
      sortRows(body, column, descends ? -1 : 1);
    });
  });
  card.querySelector(".more")?.addEventListener("click", () => card.classList.toggle("folded"));
}
