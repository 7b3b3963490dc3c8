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

function neighbour(way) {
  let next = Math.min(Math.max(position + way, 0), last);
  while (!element("skips").checked && frames[next].attempt && !moved(frames[next])) next += way;
  return next;
}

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
element("slider").oninput = (event) => jump(Number(event.target.value));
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
