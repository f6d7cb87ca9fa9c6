// Figures as people read them.

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, useGrouping: false });

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= step;
  return threeDigits.format(value) + units[unit];
}

export const formatCount = (count) => count.toLocaleString("en");
export const formatRows = (count) => `${formatCount(count)} ${count === 1 ? "row" : "rows"}`;
export const formatBytes = (bytes) => scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
export const formatBandwidth = (rate) =>
  scaled(Math.round(rate), 1000, [" B/s", " kB/s", " MB/s", " GB/s", " TB/s"]);
export const formatRate = (rate) => scaled(rate, 1000, ["/s", "k/s", "M/s", "G/s"]);
export const formatSeconds = (seconds) => scaled(seconds * 1e6, 1000, [" µs", " ms", " s"]);
export const formatPercent = (share) => `${Math.round(share * 100)}%`;
