// The main picture: points, boundary, margins, support vectors and the pair.
const SIDE = 101;
const CROWDED = y.length > 300;
const POINT = CROWDED ? 2.4 : 4.2;

function extents(width, height) {
  const ends = [0, 1].map((axis) => [Math.min(...X.map((x) => x[axis])), Math.max(...X.map((x) => x[axis]))]);
  const pixels = [width, height];
  let units = ends.map(([low, high], axis) => (high - low || Math.abs(high) || 1) / (pixels[axis] - 44));
  // One scale for both axes shows the margin's true width, unless that would flatten the data.
  if (Math.max(...units) < 4 * Math.min(...units)) units = units.map(() => Math.max(...units));
  return ends.map(([low, high], axis) => [-1, 1].map((way) => (low + high + way * units[axis] * pixels[axis]) / 2));
}

function shade(values) {
  const canvas = element("shading"), image = new ImageData(SIDE, SIDE);
  canvas.width = canvas.height = SIDE;
  values.forEach((f, at) => image.data.set([...(f > 0 ? [217, 102, 11] : [33, 113, 181]), 38 * Math.min(Math.abs(f), 1)], 4 * at));
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// Lay the plot out for its present size, and return the function that draws a frame on it.
function plotter() {
  const svg = element("plot"), [width, height] = sizeOf(svg);
  const left = 36, bottom = height - 20;
  const [across, up] = extents(width - left, bottom);
  const toX = scale(...across, left, width), toY = scale(...up, bottom, 0);
  const pixels = X.map(([x1, x2]) => [toX(x1), toY(x2)]);
  const gridX = scale(0, SIDE - 1, ...across), gridY = scale(SIDE - 1, 0, ...up);
  const f = decisionFunction(Array.from({ length: SIDE * SIDE }, (_, at) => [gridX(at % SIDE), gridY(Math.floor(at / SIDE))]));
  const lines = (style, values, level) =>
    contours(values, SIDE, level).map((curve) => path(style, curve.map(([u, v]) => [toX(gridX(u)), toY(gridY(v))]))).join("");

  Object.assign(element("shading").style, { left: `${left}px`, width: `${width - left}px`, height: `${bottom}px` });
  svg.classList.toggle("crowded", CROWDED);
  svg.innerHTML = [
    rectangle("frame", left, 0, width, bottom),
    ...ticks(...across, width / 70).map((value) => label(short(value, 7), toX(value), bottom + 11)),
    ...ticks(...up, height / 55).map((value) => label(short(value, 7), left - 4, toY(value), "end")),
    '<g id="lines"></g><g id="points">',
    ...pixels.map((at, row) => marker(y[row], at, POINT)),
    '</g><g id="marks"></g>',
  ].join("");

  function pairMarks({ i, j }) {
    const turn = Math.atan2(pixels[i][1] - pixels[j][1], pixels[i][0] - pixels[j][0]);
    const outwards = (row, distance) => {
      const way = row === i ? distance : -distance;
      return [pixels[row][0] + way * Math.cos(turn), pixels[row][1] + way * Math.sin(turn)];
    };
    const named = (row, name) => circle("pair", pixels[row], 13) + label(name, ...outwards(row, 23), "middle", "name");
    return path("link", [outwards(i, -13), outwards(j, -13)]) + named(i, "i") + named(j, "j");
  }

  return (frame, alphas) => {
    let other = "";
    if (moved(frame)) other = lines("previous", f(...stateBefore(frame.attempt, alphas)), 0);
    if (frame === frames[last]) other = lines("optimum", f(run.optimum.alphas, run.optimum.b), 0);
    const values = f(alphas, frame.b);
    shade(values);
    element("lines").innerHTML = lines("margin", values, -1) + lines("margin", values, 1) + other + lines("boundary", values, 0);
    const rings = pixels.map((at, row) => (alphas[row] ? circle(alphas[row] < C ? "ring" : "ring at-c", at, POINT * 1.9) : ""));
    element("marks").innerHTML = rings.join("") + (frame.attempt ? pairMarks(frame.attempt) : "");
  };
}

function drawLegend() {
  const middle = [10, 9], stroke = (style) => path(style, [[1, 9], [19, 9]]);
  const className = (sign, given) => `y = ${sign > 0 ? "+1" : "−1"}${given === sign ? "" : ` (label ${short(given, 9)})`}`;
  element("legend").innerHTML = [
    [marker(-1, middle, 4.2), className(-1, run.classes[0])],
    [marker(1, middle, 4.2), className(1, run.classes[1])],
    [circle("ring", middle, 7), "support vector"],
    [circle("ring at-c", middle, 7), "with α = C"],
    [circle("pair", middle, 7), "the pair"],
    [stroke("boundary"), "boundary, f = 0"],
    [stroke("margin"), "margins, f = ±1"],
    [stroke("previous"), "boundary before the move"],
    [stroke("optimum"), "optimum, at the end"],
  ].map(([picture, words]) => `<li><svg aria-hidden="true">${picture}</svg>${words}</li>`).join("");
}
