// Which figures of /metrics the charts show.
import { getText } from "./api.js";
import { Chart, binaryScale, decimalScale, logarithmicScale, unitScale } from "./chart.js";
import { byId } from "./dom.js";
import { Scrape } from "./exposition.js";
import { formatBandwidth, formatBytes, formatPercent, formatRate, formatSeconds } from "./format.js";

function hbmSource(scrape) {
  const backend = scrape.label("hbm_capacity_bytes", "backend");
  const doubt = { none: "no HBM", emulated: "emulated" }[backend];
  return { source: doubt ?? backend, doubtful: Boolean(doubt) };
}

function bandwidthSource(scrape) {
  const source = scrape.label("dram_bandwidth_bytes_per_second", "source");
  return source === "estimated" ? { source, doubtful: true } : { source: `measured by ${source}` };
}

// Each `read` takes the latest scrape, and the one before it if there is one.
const CHARTS = [
  {
    title: "Ingest",
    series: { first: "rows", second: "rejected" },
    format: formatRate,
    scale: decimalScale,
    read: (now, before) => ({
      first: now.increase("ingress_rows_total", before) / (now.seconds - before?.seconds),
      second: now.increase("rejected_rows_total", before) / (now.seconds - before?.seconds),
    }),
  },
  {
    title: "Output delay",
    series: { first: "mean", second: "worst job", limit: "target" },
    format: formatSeconds,
    scale: logarithmicScale,
    read(now, before) {
      // Both have a sample for each job, in the same order.
      const [sums, counts] = ["sum", "count"].map((part) =>
        now.samples(`output_delay_seconds_${part}`, before),
      );
      const means = sums.map((sum, index) => sum.value / counts[index].value).filter(Number.isFinite);
      return {
        first:
          now.increase("output_delay_seconds_sum", before) /
          now.increase("output_delay_seconds_count", before),
        second: before ? Math.max(...means) : NaN,
        limit: now.value("target_delay_seconds"),
      };
    },
  },
  {
    title: "Memory",
    series: { first: "used", limit: "limit" },
    format: formatBytes,
    scale: binaryScale,
    read: (now) => ({
      first: now.value("dram_used_bytes") + now.value("hbm_used_bytes"),
      limit: now.value("memory_limit_bytes"),
    }),
  },
  {
    title: "HBM",
    series: { first: "used", limit: "capacity" },
    format: formatBytes,
    scale: binaryScale,
    read: (now) => ({
      first: now.value("hbm_used_bytes"),
      limit: now.value("hbm_capacity_bytes"),
      ...hbmSource(now),
    }),
  },
  {
    title: "DRAM bandwidth",
    series: { first: "used", limit: "limit" },
    format: formatBandwidth,
    scale: decimalScale,
    read: (now) => ({
      first: now.value("dram_bandwidth_bytes_per_second"),
      limit: now.value("dram_bandwidth_limit_bytes_per_second"),
      ...bandwidthSource(now),
    }),
  },
  {
    title: "Knob: chance of HBM",
    series: { first: "high impact", second: "low impact" },
    format: formatPercent,
    scale: unitScale,
    read: (now) => ({
      first: now.value("knob", ({ impact }) => impact === "high"),
      second: now.value("knob", ({ impact }) => impact === "low"),
      ...hbmSource(now),
    }),
  },
];

// Returns the function that adds a reading to each.
export function startCharts() {
  const charts = CHARTS.map((options) => new Chart(options));
  byId("charts").append(...charts.map((chart) => chart.node));
  let latest = null;
  return async () => {
    // A rate is not taken across a failed request, since the daemon may have restarted.
    const before = latest;
    latest = null;
    latest = new Scrape(await getText("metrics"), performance.now() / 1000);
    charts.forEach((chart, index) => chart.add(latest.seconds, CHARTS[index].read(latest, before)));
  };
}
