import { drawCharts } from "./charts.js";
import { all } from "./dom.js";
import { makeSortable } from "./tables.js";
import { offerThemes } from "./theme.js";
import { drawTimeline } from "./timeline.js";

offerThemes();
all(document, ".table").forEach(makeSortable);
all(document, ".charts").forEach(drawCharts);
all(document, ".timeline").forEach(drawTimeline);
