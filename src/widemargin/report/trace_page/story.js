// Each frame in words.
const [ALPHA_I, ALPHA_J] = ["α<sub>i</sub>", "α<sub>j</sub>"];
const MEANINGS = {
  moved: "Both alphas changed, and W rose.",
  "L==H": "Skip: the line only touches a corner.",
  "eta>=0": "Skip: no peak, as when points coincide.",
  "j not moving enough": `Skip: ${ALPHA_J} is already the best it can be.`,
};
const PARTNERS = {
  random: "drawn at random",
  "largest step": "the unbound row whose error differs most, which promises the longest step",
  "any unbound": "another unbound row, since the most promising one could not move",
  "any row": "one of the remaining rows, since no unbound row would do",
};

function shortfall(frame) {
  const share = 1 - frame.objective / run.optimum.objective;
  return share < 1e-6 ? "at the optimum" : `${short(100 * share, 2)}% below the optimum`;
}

// "a → b", with enough digits to tell them apart.
function change(from, to) {
  const digits = [3, 5, 7, 9].find((count) => short(from, count) !== short(to, count)) ?? 3;
  return `${short(from, digits)}&nbsp;→&nbsp;${short(to, digits)}`;
}

function ending(attempt, frame, alphas) {
  const { i, j, before, L, H, eta, outcome } = attempt, { gain, peak } = alongLine(attempt);
  if (outcome === "L==H") return "<b>Skip.</b> Either way along the line, one alpha would leave the box.";
  const noPeak = `η = ${short(net(eta, kernel(...X[i], ...X[i])))} is not negative, so W has no peak on this line`;
  if (outcome === "eta>=0") return `<b>Skip.</b> ${noPeak}${run.solver === "platt" ? ", and neither end is higher" : ""}.`;
  const clip = peak < L ? ", which is clipped to L" : peak > H ? ", which is clipped to H" : "";
  const aim = peak === null ? `${noPeak}: take the higher end.` : `W peaks at ${ALPHA_J} = ${short(net(peak, sum(before)))}${clip}.`;
  const smallest = run.solver === "platt" ? "rounding error" : "0.00001";
  if (outcome !== "moved") return `<b>Skip.</b> ${aim} That is within ${smallest} of where ${ALPHA_J} already is.`;
  return `<b>Move.</b> ${aim} So ${ALPHA_J} goes ${change(before[1], alphas[j])}, ${ALPHA_I} follows
    ${change(before[0], alphas[i])}, and b becomes ${short(net(frame.b))}. W gains ${short(net(gain(alphas[j]), frame.objective / 1000))}.`;
}

function attemptStory(frame, alphas) {
  const { attempt } = frame, { i, j, choice, errors, before, L, H } = attempt;
  const margin = net(1 + y[i] * errors[0]), shown = short(margin, Math.abs(margin - 1) < 0.01 ? 6 : 3);
  const weight = `${ALPHA_I}&nbsp;=&nbsp;${short(before[0])}`;
  const fault = margin > 1
    ? `beyond its margin (y·f(x) = ${shown} &gt; 1), yet ${weight} was above 0`
    : `${margin < 0 ? "on the wrong side" : "short of its margin"} (y·f(x) = ${shown} &lt; 1), yet ${weight} was below C`;
  const link = y[i] === y[j]
    ? `The labels agree, so ${ALPHA_I}&nbsp;+&nbsp;${ALPHA_J} is fixed: one rises as the other falls.`
    : `The labels differ, so ${ALPHA_I}&nbsp;−&nbsp;${ALPHA_J} is fixed: they rise or fall together.`;
  return [
    `<b>Find a violator.</b> Row i = ${i} was ${fault}.`,
    `<b>Pick a partner.</b> Row j = ${j} is ${PARTNERS[choice]}. The errors are
      <span class="formula">E<sub>i</sub> = ${short(net(errors[0]))}</span> and <span class="formula">E<sub>j</sub> = ${short(net(errors[1]))}.</span>`,
    `<b>Find the room.</b> ${link} That leaves ${ALPHA_J} between <span class="formula">L = ${short(net(L, sum(before)))}</span> and
      <span class="formula">H = ${short(net(H, sum(before)))}.</span>`,
    ending(attempt, frame, alphas),
  ];
}

const openingStory = () => [
  "<b>The aim</b> is the boundary with the widest margin. Each point has a weight, α, that says how hard it pushes on the boundary. All start at zero, so there is no boundary yet.",
  "<b>SMO sweeps the rows</b> for a violator: a point short of its margin that could push harder, or one beyond it that still pushes.",
  `<b>It picks a partner</b> ${run.solver === "platt" ? "that promises a long step" : "at random"}. No alpha can move alone, because the two classes' totals must stay equal.`,
  "<b>It moves the two alphas</b> to their best values. With the rest held still, the objective W is a parabola, so this takes one formula.",
  "Press <b>Step</b> to see the first pair, or <b>Play</b> to watch the run.",
];

function closingStory(frame, alphas) {
  const reason = !run.finished ? `it reached the limit of ${whole(run.max_attempts)} attempts, before the solver had finished`
    : run.solver === "platt" ? "a sweep over all the rows found no violator that any partner could help"
    : `${whole(run.max_passes)} sweeps in a row changed nothing`;
  const advice = !run.finished ? "Scaled columns or a smaller C need fewer steps."
    : run.solver === "platt" ? "The remaining moves are lost in rounding."
    : "Random partners kept missing the few pairs that can still move. Platt's method tries them all: run it with <code>--solver platt</code>.";
  return [
    `<b>The run ended</b> because ${reason}.`,
    `<b>The objective</b> is ${short(frame.objective, 6)}, ${shortfall(frame)}.`,
    `<b>The KKT gap</b> is ${short(net(frame.gap))}, ${frame.gap <= run.tol ? `within tol = ${short(run.tol)}.` : `above tol = ${short(run.tol)}. ${advice}`}`,
    `<b>The support vectors</b> are ${whole(alphas.filter(Boolean).length)} of the ${whole(y.length)} rows. They are <a href="#solution">listed below</a> with their alphas, and b = ${short(net(frame.b), 6)}. The others have α = 0, and take no part in a prediction.`,
  ];
}

function listSolution(frame, alphas) {
  const rows = [...alphas.keys()].filter((row) => alphas[row]).map((row) => {
    const cells = [...X[row].map((value) => short(value, 5)), y[row] > 0 ? "+1" : "−1", short(alphas[row], 4) + (alphas[row] < C ? "" : " = C")];
    return `<tr><th scope="row">${row}</th>${cells.map((cell) => `<td>${cell}</td>`).join("")}</tr>`;
  });
  element("vectors").innerHTML = rows.join("");
  element("intercept").textContent = short(net(frame.b), 6);
}

function tellStory(frame, alphas) {
  const { attempt, counts } = frame, atStart = frame === frames[0];
  const sweep = `sweep ${whole(frame.sweep)} (${frame.all_rows ? "all" : "unbound"} rows)`;
  element("heading").textContent = attempt ? `Pair ${whole(sum(counts))}, ${sweep}`
    : atStart ? "How SMO works" : `The end, after ${whole(frame.sweep)} sweeps`;
  element("verdict").textContent = attempt?.outcome ?? "";
  element("verdict").className = moved(frame) ? "moved" : "";
  const lines = attempt ? attemptStory(frame, alphas) : atStart ? openingStory() : closingStory(frame, alphas);
  element("story").innerHTML = lines.map((line) => `<li>${line}</li>`).join("");
  element("solution").hidden = frame !== frames[last];
  if (frame === frames[last]) listSolution(frame, alphas);
  element("figures").innerHTML = [
    `W = <b>${short(frame.objective, 6)}</b>, ${shortfall(frame)}`,
    `KKT gap <b>${short(net(frame.gap))}</b>`,
    `support vectors <b>${whole(alphas.filter(Boolean).length)}</b>`,
  ].map((figure) => `<span>${figure}</span>`).join("");
  element("tally").innerHTML = run.outcomes.map((outcome, k) =>
    `<tr class="${outcome === attempt?.outcome ? "current" : ""}"><th scope="row">${outcome}</th>
      <td class="count">${whole(counts[k])}</td><td>${MEANINGS[outcome]}</td></tr>`).join("");
}

function introduce() {
  document.title = element("title").textContent = `${run.solver === "platt" ? "Platt's" : "Simplified"} SMO on ${run.title}`;
  const parameters = { linear: [], poly: ["gamma", "degree", "coef0"] }[run.kernel] ?? ["gamma"];
  const settings = [...parameters, "C", "tol"].map((name) => `${name} = ${short(run[name], 4)}`);
  element("settings").textContent = [`${whole(y.length)} rows`, `${run.kernel} kernel`, ...settings, `seed ${run.seed}`].join(" · ");
  const kept = frames.filter(moved).length, [moves, ...skips] = frames[last].counts;
  const share = (shown, all) => (shown === all ? `all ${whole(all)}` : `${whole(shown)} of ${whole(all)}`);
  if (last - 1 < moves + sum(skips)) {
    element("thinned").textContent = `Playback thins out as the run goes on: it shows ${share(kept, moves)} moves and ` +
      `${share(last - 1 - kept, sum(skips))} skips. The counts above are exact.`;
  }
}
