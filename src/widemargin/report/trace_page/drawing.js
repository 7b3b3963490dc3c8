// Small tools for SVG and numbers. Only numbers and the page's own words ever go into markup.
const element = (id) => document.getElementById(id);
const sizeOf = (svg) => [svg.clientWidth, svg.clientHeight];
const scale = (from, to, start, end) => (value) => start + ((value - from) / (to - from || 1)) * (end - start);
const whole = (count) => count.toLocaleString("en");

function short(value, digits = 3) {
  const size = Math.abs(value);
  const plain = size === 0 || (size >= 1e-4 && size < 1e7);
  return (plain ? String(Number(value.toPrecision(digits))) : value.toExponential(1)).replaceAll("-", "−");
}

// What is left when numbers of about this size cancel is rounding, and stands for 0.
const net = (value, size = 1) => (Math.abs(value) < 1e-12 * size ? 0 : value);

const path = (style, points) => `<path class="${style}" d="M${points.map((p) => p.map((v) => v.toFixed(1))).join("L")}"/>`;
const circle = (style, [x, y], radius) => `<circle class="${style}" cx="${x}" cy="${y}" r="${radius}"/>`;
const rectangle = (style, left, top, right, bottom) =>
  `<rect class="${style}" x="${left}" y="${top}" width="${right - left}" height="${bottom - top}"/>`;
const label = (words, x, y, anchor = "middle", style = "") =>
  `<text class="${style}" x="${x}" y="${y}" dy="0.35em" text-anchor="${anchor}">${words}</text>`;

// The classes differ in shape as well as in colour.
const marker = (sign, [x, y], size) =>
  sign > 0 ? circle("positive", [x, y], size) : rectangle("negative", x - size * 0.9, y - size * 0.9, x + size * 0.9, y + size * 0.9);

// Round values between two ends, about so many of them.
function ticks(from, to, count, finest = 0) {
  const rough = Math.max((to - from) / count, finest), power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power, first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, k) => (first + k) * step);
}
