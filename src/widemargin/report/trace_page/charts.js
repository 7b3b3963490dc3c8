// The three small charts: the pair in its box, the objective along the pair's line, and the whole climb.
const alphaLabel = (row) => `α<tspan dy="3" font-size="9">${row}</tspan>`;
const beforeAndAfter = (before, after) => circle("before", before, 5) + circle("after", after, 3.2);

// L and H, pushed apart where they would overprint.
function limitLabels(L, H, place, visible = () => true) {
  if (L === H) return place("L=H", L, 0);
  return [["L", L, -1], ["H", H, 1]].filter(([, alpha]) => visible(alpha)).map((limit) => place(...limit)).join("");
}

function drawBox({ i, j, before, L, H }, alphas) {
  const svg = element("box"), [width, height] = sizeOf(svg);
  const left = 20, top = 14, side = Math.min(width - left - 32, height - top - 22), right = left + side, bottom = top + side;
  const toX = scale(0, C, left, right), toY = scale(0, C, bottom, top);
  const onLine = (alpha) => [toX(before[0] + y[i] * y[j] * (before[1] - alpha)), toY(alpha)];
  const crowded = toY(L) - toY(H) < 12;
  svg.innerHTML = [
    rectangle("frame", left, top, right, bottom),
    label("0", left - 8, bottom + 10), label("C", right, bottom + 12), label("C", left - 11, top),
    label(alphaLabel("i"), left + side / 2, bottom + 11), label(alphaLabel("j"), left - 12, top + side / 2),
    path("pair", [onLine(L), onLine(H)]),
    limitLabels(L, H, (name, alpha, way) => label(name, right + 7, toY(alpha) - (crowded ? 6 * way : 0), "start", "limit")),
    beforeAndAfter(onLine(before[1]), onLine(alphas[j])),
  ].join("");
}

function drawParabola(attempt, alphas) {
  const { j, before: [, old], L, H } = attempt, { gain, peak } = alongLine(attempt);
  // Show the peak, unless it is so far off that the allowed range would vanish; zoom in on a short move.
  const room = H - L || C, reach = peak === null ? 0 : Math.min(Math.abs(peak - old), 4 * room);
  const centre = reach ? old + Math.sign(peak - old) * reach : old;
  const [from, to] = reach > 1e-9 * room ? [centre - 1.6 * reach, centre + 1.6 * reach] : [L - room / 4, H + room / 4];
  const samples = Array.from({ length: 61 }, (_, k) => scale(0, 60, from, to)(k)), gains = samples.map(gain);

  const svg = element("parabola"), [width, height] = sizeOf(svg), top = 14, bottom = height - 22;
  const toX = scale(from, to, 0, width), toY = scale(Math.min(...gains), Math.max(...gains), bottom - 6, top + 20);
  const onCurve = (alpha) => [toX(alpha), toY(gain(alpha))], visible = (alpha) => from <= alpha && alpha <= to;
  const limit = (name, alpha, way) =>
    path("link", [[toX(alpha), top], [toX(alpha), bottom]]) + label(name, toX(alpha) + 5 * way, top - 8, "middle", "limit");
  svg.innerHTML = [
    rectangle("allowed", toX(Math.max(L, from)), top, toX(Math.min(H, to)), bottom),
    rectangle("frame", 0, top, width, bottom),
    label("W", 5, top + 10, "start"), label(alphaLabel("j"), width - 5, bottom + 11, "end"),
    ...ticks(from, to, width / 100).filter((alpha) => toX(alpha) < width - 45).map((alpha) => label(short(alpha, 7), toX(alpha), bottom + 11)),
    limitLabels(L, H, limit, visible),
    path("curve", samples.map(onCurve)),
    peak !== null && visible(peak) ? label("peak", toX(peak), toY(gain(peak)) - 12) : "",
    beforeAndAfter(onCurve(old), onCurve(alphas[j])),
  ].join("");
}

function drawClimb(position) {
  const svg = element("climb"), [width, height] = sizeOf(svg), left = 46, top = 16, bottom = height - 20;
  const moves = frames[last].counts[0], goal = run.optimum.objective, highest = Math.max(goal, frames[last].objective);
  const toX = scale(0, moves, left, width - 6), toY = scale(0, highest, bottom, top);
  const points = frames.map((frame) => [toX(frame.counts[0]), toY(frame.objective)]);
  svg.innerHTML = [
    path("frame", [[left, top], [left, bottom], [width, bottom]]),
    ...ticks(0, moves, width / 90, 1).map((count) => label(whole(count), toX(count), bottom + 11)),
    ...ticks(0, highest, 4).map((value) => label(short(value), left - 5, toY(value), "end")),
    label("pairs moved", width, bottom - 9, "end"),
    path("optimum", [[left, toY(goal)], [width, toY(goal)]]),
    label(`the engine's optimum, ${short(goal, 6)}`, left + 4, toY(goal) - 10, "start", "goal"),
    path("ahead", points),
    path("curve", points.slice(0, position + 1)),
    circle("after", points[position], 4),
  ].join("");
}
