// The backend's actions beside PyTorch's, for the bundle's test cases.

const MOST_JOINT_CHARTS = 48;

/** A test case's consecutive ticks make one series, and each predicted chunk another. */
const actionSeries = data.cases.flatMap(({ name, tolerance, calls }) => {
  const found = [];
  calls.forEach((call, number) => {
    if (call.isChunk || found.at(-1)?.axis !== "tick") {
      found.push({
        name,
        tolerance,
        firstCall: number,
        axis: call.isChunk ? "action" : "tick",
        values: [],
      });
    }
    const { values } = found.at(-1);
    call.expected.forEach((expected, index) => {
      const [position, joint] = [
        Math.floor(values.length / data.joints.length),
        index % data.joints.length,
      ];
      // JSON has null for a number that is not finite.
      const error = call.errors[index] === null ? Infinity : call.errors[index];
      values.push({ position, joint, expected, actual: call.actual[index], error });
    });
  });
  return found.map((series) => ({ ...series, worst: most(series.values, (value) => value.error) }));
});

const jointName = (joint) => data.joints[joint].name || `joint ${joint}`;
const valueText = (number) => (Number.isFinite(number) ? number.toPrecision(7) : UNKNOWN);
const isAnswered = (series) => series.values.some((value) => value.error !== undefined);

function jointChart(series, joint, values, chosenNow, onPick) {
  const numbers = values
    .flatMap(({ expected, actual }) => [expected, actual])
    .filter(Number.isFinite);
  const [low, high] = [Math.min, Math.max].map((pick) =>
    numbers.reduce((left, right) => pick(left, right), numbers[0] ?? 0),
  );
  const worst = most(values, (value) => value.error);

  function paint(chart) {
    const [left, right, bottom] = [56, chart.width - 10, chart.height - 18];
    const errorTop = bottom - 26;
    const x = linearScale(0, values.length - 1, left + 4, right - 4);
    const y = linearScale(low, high, errorTop - 12, 12);
    const errorY = linearScale(
      0,
      Math.max(Number.isFinite(worst) ? worst : 0, series.tolerance),
      bottom,
      errorTop,
    );
    const pitch = (right - left) / values.length;
    for (const tick of roundTicks(low, high, 4)) {
      chart.line("line", [
        [left, y(tick)],
        [right, y(tick)],
      ]);
      chart.text("faint", rounded(tick, 5), left - 6, y(tick), "right");
    }
    for (const tick of roundTicks(0, values.length - 1, 6, 1))
      chart.text("faint", tick, x(tick), bottom + 10, "center");
    chart.text("faint", series.axis, left - 12, bottom + 10, "right");
    chart.text("faint", "limit", left - 6, errorY(series.tolerance), "right");
    chart.line("quiet", [
      [left, bottom],
      [right, bottom],
    ]);
    chart.line(
      "faint",
      [
        [left, errorY(series.tolerance)],
        [right, errorY(series.tolerance)],
      ],
      { dashed: true },
    );

    for (const [key, colour, width] of [
      ["expected", "quiet", 5],
      ["actual", "accent", 1.5],
    ]) {
      const points = values
        .filter((value) => Number.isFinite(value[key]))
        .map((value) => [x(value.position), y(value[key])]);
      chart.line(colour, points, { width });
      if (pitch > 12) for (const point of points) chart.dot(colour, ...point, width / 2 + 2);
    }
    for (const value of values) {
      const [middle, top] = [x(value.position), Math.max(errorY(value.error ?? 0), errorTop)];
      const width = Math.max(1, Math.min(pitch - 1, 8));
      chart.box(
        value.error > series.tolerance ? "bad" : "second",
        middle - width / 2,
        top,
        width,
        bottom - top,
      );
      chart.mark(value, middle - pitch / 2, 0, pitch, chart.height);
      if (value.position === chosenNow()?.position)
        chart.line("heat", [
          [middle, 4],
          [middle, bottom],
        ]);
    }
  }

  const describe = ({ position, expected, actual, error }) =>
    `${series.axis} ${position}\nPyTorch ${valueText(expected)}\nActuon  ${valueText(actual)}\nerror   ${errorText(error)}`;
  const chart = new Chart({ label: `Actions of ${jointName(joint)}`, paint, describe, onPick });
  const { unit } = data.joints[joint];
  const heading = element(
    "h3",
    "",
    span("", jointName(joint) + (unit ? ` (${unit})` : "")),
    span(
      worst > series.tolerance ? "bad" : "faint",
      isAnswered(series) ? `largest error ${errorText(worst)}` : "not run",
    ),
  );
  return { chart, root: element("div", "joint", heading, chart.root) };
}

function actionsView() {
  if (actionSeries.length === 0) {
    return {
      parts: [
        pane(
          "joints",
          "Actions",
          [],
          element(
            "p",
            "remark",
            "The bundle holds no test cases, so PyTorch's actions are unknown.",
          ),
        ).root,
      ],
    };
  }
  const shareOfLimit = ({ worst, tolerance }) => worst / tolerance;
  let series = actionSeries.reduce((worst, other) =>
    shareOfLimit(other) > shareOfLimit(worst) ? other : worst,
  );
  let chosen = null;
  let charts = [];
  const redraw = () => charts.forEach(({ chart }) => chart.draw());

  function fill(row, { position, joint, expected, actual, error }) {
    row.classList.toggle("bad", error > series.tolerance);
    row.append(
      span("index", position),
      span("grow", jointName(joint)),
      span("value", valueText(expected)),
      span("value", valueText(actual)),
      span("number", errorText(error)),
    );
  }
  const list = new List({
    label: "Values",
    fill,
    onPick(value) {
      chosen = value;
      redraw();
    },
  });
  list.isSelected = (value) => value === chosen;

  const labelOf = ({ name, axis, firstCall, worst, tolerance }) =>
    `${worst > tolerance ? "✗ " : ""}${name}: ${axis === "tick" ? "ticks from" : "chunk of"} call ${firstCall}`;
  const menu = element("select");
  for (const option of actionSeries) menu.append(element("option", "", labelOf(option)));
  Object.assign(menu, {
    ariaLabel: "Test case",
    selectedIndex: actionSeries.indexOf(series),
    onchange: show,
  });

  const body = element("div", "body");
  const keys = [
    legendKey("quiet", "PyTorch"),
    legendKey("accent", `Actuon, ${data.backend} backend`),
    legendKey("second", "error, in normalised units"),
  ];
  const joints = pane("joints", "Actions", [menu], element("p", "remark", ...keys), body);
  const axis = span("index");
  const table = pane(
    "values",
    "Values",
    [],
    element(
      "div",
      "columns",
      axis,
      span("grow", "joint"),
      span("value", "PyTorch"),
      span("value", "Actuon"),
      span("number", "error"),
    ),
    list.root,
  );
  table.status.textContent = "in robot units, the largest error first";

  function show() {
    series = actionSeries[menu.selectedIndex];
    const found = series.values.filter(({ joint }) =>
      matches(data.joints[joint], () => jointName(joint)),
    );
    const byJoint = new Map();
    for (const value of found) entryOf(byJoint, value.joint, () => []).push(value);
    found.sort((left, right) => right.error - left.error || 0);
    const shown = [...new Set(found.map((value) => value.joint))]
      .slice(0, MOST_JOINT_CHARTS)
      .sort((left, right) => left - right);
    charts = shown.map((joint) =>
      jointChart(
        series,
        joint,
        byJoint.get(joint),
        () => chosen,
        (value) => list.pick(found.indexOf(value)),
      ),
    );
    body.replaceChildren(...charts.map(({ root }) => root));
    list.setItems(found);
    axis.textContent = series.axis;
    joints.status.textContent =
      (isAnswered(series)
        ? `largest error ${errorText(series.worst)}, of a limit of ${errorText(series.tolerance)}`
        : "only PyTorch's: this was not run") +
      (shown.length < byJoint.size
        ? `; the worst ${shown.length} of ${counted(byJoint.size, "joint")}`
        : "");
  }
  onChange((what) => (what === "search" ? show() : redraw()));
  show();
  return { parts: [joints.root, table.root], mainList: () => list };
}
