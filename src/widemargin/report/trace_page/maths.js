// The recorded run, and f(x) for any alphas. Frames are too many to carry a picture of f each.
const run = JSON.parse(document.getElementById("run").textContent);
const { X, y, C, frames } = run;
const last = frames.length - 1;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const moved = (frame) => frame.attempt?.outcome === "moved";

const kernel = {
  linear: (a, b, c, d) => a * c + b * d,
  poly: (a, b, c, d) => (run.gamma * (a * c + b * d) + run.coef0) ** run.degree,
  rbf: (a, b, c, d) => Math.exp(-run.gamma * ((a - c) ** 2 + (b - d) ** 2)),
  laplacian: (a, b, c, d) => Math.exp(-run.gamma * (Math.abs(a - c) + Math.abs(b - d))),
}[run.kernel];

function alphasAt(position) {
  const alphas = new Float64Array(y.length);
  for (const frame of frames.slice(0, position + 1)) for (const [row, alpha] of frame.alphas) alphas[row] = alpha;
  return alphas;
}

// f at a fixed list of places. It remembers the last alphas, so that a step costs two kernel rows.
function decisionFunction(places) {
  const sums = new Float64Array(places.length);
  let held = new Float64Array(y.length);
  return (alphas, b) => {
    alphas.forEach((alpha, row) => {
      const change = (alpha - held[row]) * y[row], [x1, x2] = X[row];
      if (change) for (let at = 0; at < sums.length; at++) sums[at] += change * kernel(x1, x2, places[at][0], places[at][1]);
    });
    held = alphas.slice();
    // With every alpha at zero the sums are too, whatever rounding has left in them.
    if (!held.some(Boolean)) sums.fill(0);
    return sums.map((value) => value + b);
  };
}

// The alphas and b that an attempt started from. Its error E_i gives away the old b.
function stateBefore({ i, j, before, errors }, alphasAfter) {
  const alphas = alphasAfter.slice();
  [alphas[i], alphas[j]] = before;
  return [alphas, errors[0] + y[i] - decisionFunction([X[i]])(alphas, 0)[0]];
}

// How the objective changes as alpha_j travels along the pair's line, and where it would peak.
function alongLine({ j, before, errors, eta }) {
  const slope = y[j] * (errors[0] - errors[1]);
  const gain = (alpha) => slope * (alpha - before[1]) + (eta * (alpha - before[1]) ** 2) / 2;
  return { gain, peak: eta < 0 ? before[1] - slope / eta : null };
}

// Marching squares: the curves on which a square grid of values crosses a level, in grid units.
function contours(values, side, level) {
  const neighbours = new Map();
  const edge = (from, to) => 2 * from + (to - from === 1 ? 0 : 1);
  for (let row = 0; row < side - 1; row++) {
    for (let at = row * side; at < (row + 1) * side - 1; at++) {
      const sides = [[at, at + 1], [at + 1, at + side + 1], [at + side, at + side + 1], [at, at + side]];
      const crossed = sides.filter(([a, b]) => values[a] > level !== values[b] > level).map((ends) => edge(...ends));
      crossed.forEach((one, k) => neighbours.set(one, [...(neighbours.get(one) ?? []), crossed[k ^ 1]]));
    }
  }
  const crossing = (id) => {
    const from = id >> 1, down = id & 1;
    const share = (level - values[from]) / (values[from + (down ? side : 1)] - values[from]);
    return [(from % side) + (down ? 0 : share), Math.floor(from / side) + (down ? share : 0)];
  };
  // Whole curves, not loose pieces, or dashes would restart in every cell. Open ones start from an end.
  const curves = [], seen = new Set();
  for (const first of [...neighbours.keys()].sort((a, b) => neighbours.get(a).length - neighbours.get(b).length)) {
    const ids = [];
    for (let id = first; id !== undefined && !seen.has(id); id = neighbours.get(id).find((next) => !seen.has(next))) {
      seen.add(id);
      ids.push(id);
    }
    if (ids.length) curves.push([...ids, ...(neighbours.get(first).length === 2 ? [first] : [])].map(crossing));
  }
  return curves;
}
