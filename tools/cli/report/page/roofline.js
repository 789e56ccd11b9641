// Rate against arithmetic intensity, for the groups that the table of modules shows.

const MOST_DOT_LABELS = 16;

/** One for each peak rate that some step is held to. */
function dataSheetRoofs() {
  const peaks = new Set(chunkSteps.filter((step) => step.flops > 0).map((step) => step.peakFlops));
  return [...peaks].map((flops) => ({
    flops,
    bytes: roofline.bytesPerSecond,
    label: flops > roofline.float32Flops ? "tensor cores" : "float32",
  }));
}

/** The ways to draw it that the data allows. Each gives a group's microseconds, and the roofs. */
function rooflineModes() {
  const dataSheet = roofline && dataSheetRoofs();
  const cacheRemark = "A dot may lie above the slope, since a cache serves some of its bytes.";
  const modes = [];
  if (isTimed && !isVirtual) {
    const best = (key) =>
      most(chunkSteps, (step) => (step.us > 0 ? (1e6 * step[key]) / step.us : 0));
    modes.push({
      name: "Measured",
      key: "us",
      dots: "heat",
      ...(roofline?.wasTimed
        ? {
            roofs: dataSheet,
            roof: "model",
            remark: `The dots are measured. The roofs are a model, from the data sheet of the ${roofline.model}. ${cacheRemark}`,
          }
        : {
            roofs: [{ flops: best("flops"), bytes: best("bytes"), label: "best step" }],
            roof: "faint",
            remark:
              "The dots are measured. The roof is the best rate and bandwidth that any one step reached here, not a limit of the hardware.",
          }),
    });
  }
  if (roofline) {
    modes.push({
      name: "Model",
      key: "floorUs",
      dots: "model",
      roofs: dataSheet,
      roof: "model",
      remark: `A model, not a measurement: each dot is at its floor, from the data sheet of the ${roofline.model}. ${cacheRemark}`,
    });
  }
  return modes;
}

/** Names each dot that has room beside or below it. */
function labelLargest(chart, dots) {
  const taken = [...dots];
  const overlap = (one, other) =>
    one.x < other.x + other.width &&
    other.x < one.x + one.width &&
    one.y < other.y + other.height &&
    other.y < one.y + one.height;
  for (const dot of dots) {
    const text = dot.item.name
      .split(".")
      .slice(/\.\d+$/.test(dot.item.name) ? -3 : -2)
      .join(".");
    const [width, height] = [chart.context.measureText(text).width, 12];
    const middle = dot.y + (dot.height - height) / 2;
    const places = [
      [dot.x + dot.width + 3, middle],
      [dot.x - width - 3, middle],
      [dot.x, dot.y + dot.height + 1],
    ];
    const place = places
      .map(([x, y]) => ({ x, y, width, height }))
      .find(
        (box) =>
          box.x > 56 && box.x + width < chart.width && !taken.some((other) => overlap(box, other)),
      );
    if (!place) continue;
    taken.push(place);
    chart.text("text", text, place.x, place.y + height / 2);
  }
}

/** `groupsNow()` gives groups that share no step. */
function rooflinePane(groupsNow, onPick) {
  const modes = rooflineModes();
  if (modes.length === 0) {
    const remark =
      "It needs measured times or a GPU's data sheet. Run actuon report with --device, or with --iterations above 0.";
    return {
      root: pane("roofline", "Roofline", [], element("p", "remark", remark)).root,
      draw() {},
    };
  }
  let mode = modes[0];
  const pointOf = (group) => ({
    intensity: group.flops / group.bytes,
    rate: (1e6 * group.flops) / group[mode.key],
  });

  /** The powers of ten around some values. */
  function decades(values) {
    const low = Math.floor(Math.log10(values.reduce((left, right) => Math.min(left, right))));
    const high = Math.max(Math.ceil(Math.log10(1.3 * most(values, (value) => value))), low + 1);
    return Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index));
  }

  function logScale(ticks, start, end) {
    const scale = linearScale(Math.log(ticks[0]), Math.log(ticks.at(-1)), start, end);
    return (value) => scale(Math.log(value));
  }

  function paint(chart) {
    const groups = groupsNow().filter((group) => group.flops > 0 && group[mode.key] > 0);
    groups.sort((left, right) => right[mode.key] - left[mode.key]);
    if (groups.length === 0) return chart.text("faint", "None of these steps computes.", 12, 20);
    const points = groups.map(pointOf);
    const columns = decades([
      ...points.map(({ intensity }) => intensity),
      ...mode.roofs.map(({ flops, bytes }) => flops / bytes),
    ]);
    const rows = decades([
      ...points.map(({ rate }) => rate),
      ...mode.roofs.map(({ flops }) => flops),
    ]);
    const [left, right, top, bottom] = [56, chart.width - 20, 30, chart.height - 40];
    const [x, y] = [logScale(columns, left, right), logScale(rows, bottom, top)];

    for (const tick of columns) {
      chart.line("line", [
        [x(tick), top],
        [x(tick), bottom],
      ]);
      chart.text("faint", rounded(tick), x(tick), bottom + 12, "center");
    }
    for (const tick of rows) {
      chart.line("line", [
        [left, y(tick)],
        [right, y(tick)],
      ]);
      chart.text("faint", withPrefix(tick), left - 6, y(tick), "right");
    }
    chart.text("faint", "FLOP/s", left - 6, top - 16, "right");
    chart.text(
      "faint",
      "FLOPs per byte read and written",
      (left + right) / 2,
      bottom + 28,
      "center",
    );
    for (const { flops, bytes, label } of mode.roofs) {
      const first = Math.max(columns[0], rows[0] / bytes);
      chart.line(
        mode.roof,
        [
          [x(first), y(first * bytes)],
          [x(flops / bytes), y(flops)],
          [right, y(flops)],
        ],
        { width: 1.5, dashed: true },
      );
      chart.text(
        mode.roof,
        `${label}: ${withPrefix(flops, "FLOP/s")}, ${withPrefix(bytes, "B/s")}`,
        right - 4,
        y(flops) - 18,
        "right",
      );
    }

    const total = sum(chunkSteps, (step) => step[mode.key]);
    const drawDot = (group, colour) => {
      const { intensity, rate } = pointOf(group);
      const radius = 3 + 18 * Math.sqrt(group[mode.key] / total);
      chart.dot(colour, x(intensity), y(rate), radius);
      chart.mark(group, x(intensity) - radius, y(rate) - radius, 2 * radius, 2 * radius);
    };
    chart.context.globalAlpha = 0.6;
    for (const group of groups) drawDot(group, mode.dots);
    chart.context.globalAlpha = 0.9;
    for (const group of groups.filter((group) => state.linked.has(group.steps[0])))
      drawDot(group, "accent");
    chart.context.globalAlpha = 1;
    labelLargest(chart, chart.marks.slice(0, Math.min(groups.length, MOST_DOT_LABELS)));
  }

  function describe(group) {
    const { intensity, rate } = pointOf(group);
    return `${group.name}\n${mode.name}: ${duration(group[mode.key])}, ${withPrefix(rate, "FLOP/s")}, ${rounded(intensity)} FLOPs per byte`;
  }

  const chart = new Chart({ label: "Roofline of the modules", paint, describe, onPick });
  const remark = element("p", "remark", mode.remark);
  const buttons = choice(
    modes.map((option) => [option.name, option]),
    (option) => {
      mode = option;
      remark.textContent = mode.remark;
      chart.draw();
    },
  );
  const { root, status } = pane("roofline", "Roofline", buttons, chart.root, remark);
  status.textContent = "a dot for each closed row";
  return { root, draw: () => chart.draw() };
}
