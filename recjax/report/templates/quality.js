// How good the model is: a sentence for each task, its scores beside the baselines, and its learning curve.

const PLOT = { left: 50, right: 352, top: 18, bottom: 138 };
const TASKS = {
  top_n: "recommendations",
  ratings: "ratings",
  rationales: "reasons",
  highlights: "highlights",
  opinions: "opinions",
};

/** Up is always better, so the axis of an error runs downward. */
function learningCurve({ curve, kept, baseline, measure, lower_is_better: lowerIsBetter }) {
  const values = baseline ? [...curve, baseline.value] : curve;
  const ends = [Math.min(...values), Math.max(...values)];
  const [worst, best] = lowerIsBetter ? ends.reverse() : ends;
  const x = (round) => PLOT.left + 10 + ((PLOT.right - PLOT.left - 20) * round) / (curve.length - 1);
  const y = (value) =>
    PLOT.bottom - 18 - (PLOT.bottom - PLOT.top - 30) * (best === worst ? 0.5 : (value - worst) / (best - worst));
  const points = (from, to) =>
    curve
      .map((value, round) => `${x(round)},${y(value)}`)
      .slice(from, to)
      .join(" ");
  const label = (text, left, top, anchor, style = "") =>
    h(`svg:text${style}`, { x: left, y: top, "text-anchor": anchor }, text);
  return h(
    "svg:svg.curve",
    {
      viewBox: "0 0 360 160",
      role: "img",
      "aria-label": `${measure} over ${curve.length} rounds of training. Round ${kept + 1} was the best, and was kept.`,
    },
    h("svg:path", { d: `M${PLOT.left} ${PLOT.top - 8}V${PLOT.bottom}H${PLOT.right}` }),
    ends.map((value) => label(value.toFixed(3), PLOT.left - 6, y(value) + 4, "end")),
    label("better ↑", PLOT.left - 6, PLOT.top - 4, "end"),
    label("round 1", PLOT.left, PLOT.bottom + 16, "start"),
    label(`round ${curve.length}`, PLOT.right, PLOT.bottom + 16, "end"),
    baseline && h("svg:line.baseline", { x1: PLOT.left, x2: PLOT.right, y1: y(baseline.value), y2: y(baseline.value) }),
    h("svg:polyline.discarded", { points: points(kept) }),
    h("svg:polyline.learned", { points: points(0, kept + 1) }),
    baseline &&
      label(`baseline: ${baseline.label}`, PLOT.right, y(baseline.value) + (baseline.value === best ? -6 : 13), "end"),
    h("svg:circle.kept", { cx: x(kept), cy: y(curve[kept]), r: 5 }),
    label(
      `kept: round ${kept + 1}`,
      x(kept),
      y(curve[kept]) + (baseline?.value === best ? 16 : -10),
      kept > curve.length / 2 ? "end" : "start",
      ".kept",
    ),
  );
}

function taskBlock(task) {
  const score = ({ label, value }, place) => ({
    label: capital(label),
    value,
    note: value.toFixed(3),
    style: place ? "plain" : "bar",
  });
  const later = task.curve.length - task.kept - 1;
  return h(
    "section.panel.task",
    h(
      "div.stack.tight",
      h("h2", task.heading),
      task.verdict && [h("p.verdict", task.verdict), h("p", task.detail)],
      task.curve.length > 1 && scores(),
    ),
    task.curve.length > 1
      ? h(
          "figure.stack.tight",
          h("h3", "How training went"),
          learningCurve(task),
          h(
            "figcaption.small",
            `${task.measure}, after each round. The model is the one from round ${task.kept + 1}.`,
            later > 0 &&
              ` The dotted line is ${counted(later, "further round")}, which did no better and ${later > 1 ? "were" : "was"} thrown away.`,
          ),
        )
      : h("div.stack.tight", scores()),
  );
  function scores() {
    return (
      task.scores.length && [
        h("h3", `${task.measure} (${task.lower_is_better ? "lower" : "higher"} is better)`),
        bars(task.scores.map(score)),
      ]
    );
  }
}

PAGES.set("model", async () => {
  const { tasks, models, judged } = shop.quality;
  const lead = judged
    ? [
        "recjax hid part of the table from the model, and checked its answers against that. The same rows also chose its settings, so the scores lean high. ",
        h("code", "recjax compare"),
        " is a stricter test.",
      ]
    : [
        "This model has no scores: it was updated after training, or the table was too small to hide any rows. ",
        h("code", "recjax compare"),
        " measures it.",
      ];
  const scoreRows = tasks.flatMap((task) =>
    task.scores.map((each) =>
      h("tr", h("td", task.heading), h("td", each.name), h("td", task.metric), h("td.number", each.value.toFixed(4))),
    ),
  );
  const technical = h(
    "details.panel",
    h("summary", "Technical details"),
    h(
      "div.stack",
      h(
        "p",
        "Models: ",
        joined(
          models.map(([task, name]) => h("span", h("code", name), ` for ${TASKS[task] ?? task}`)),
          ", ",
        ),
        ". A round is an epoch.",
      ),
      judged &&
        h(
          "table",
          h("thead", h("tr", h("th", "Task"), h("th", "Model"), h("th", "Metric"), h("th.number", "Validation"))),
          h("tbody", scoreRows),
        ),
    ),
  );
  return { title: "Model", content: [heading("How good is the model?", { lead }), tasks.map(taskBlock), technical] };
});
