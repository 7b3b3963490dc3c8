// The controls.
let position = 0, timer = null, drawPlot;

function show(wanted) {
  position = element("slider").value = wanted;
  const frame = frames[position], alphas = alphasAt(position);
  drawPlot(frame, alphas);
  drawClimb(position);
  tellStory(frame, alphas);
  element("pair").hidden = !frame.attempt;
  if (frame.attempt) {
    drawBox(frame.attempt, alphas);
    drawParabola(frame.attempt, alphas);
  }
  element("back").disabled = position === 0;
  element("step").disabled = element("end").disabled = position === last;
}

// The first frame from here on, that way, that is not a hidden skip.
function shownFrom(wanted, way) {
  let next = Math.min(Math.max(wanted, 0), last);
  while (!element("skips").checked && frames[next].attempt && !moved(frames[next])) next += way;
  return next;
}

const neighbour = (way) => shownFrom(position + way, way);

function pause() {
  clearTimeout(timer);
  timer = null;
  element("play").textContent = "Play";
}

function play() {
  show(position === last ? 0 : neighbour(1));
  if (position === last) return pause();
  element("play").textContent = "Pause";
  // A skip changes nothing in the picture, so it gets less time.
  timer = setTimeout(play, element("speed").value * (moved(frames[position]) ? 1 : 0.4));
}

function jump(wanted) {
  pause();
  show(wanted);
}

function layOut() {
  drawPlot = plotter();
  show(position);
}

element("slider").max = last;
// The slider takes the arrow keys itself while it has the focus.
element("slider").oninput = ({ target }) => jump(shownFrom(Number(target.value), target.value < position ? -1 : 1));
element("skips").onchange = () => show(shownFrom(position, 1));
element("play").onclick = () => (timer === null ? play() : pause());
element("back").onclick = () => jump(neighbour(-1));
element("step").onclick = () => jump(neighbour(1));
element("end").onclick = () => jump(last);
document.onkeydown = (event) => {
  const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (way && !event.altKey && !event.metaKey && !event.target.matches("#slider, select")) jump(neighbour(way));
};
introduce();
drawLegend();
layOut();
new ResizeObserver(layOut).observe(element("plot"));
