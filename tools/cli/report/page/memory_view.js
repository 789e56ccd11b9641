// The memory plan: where each buffer lies in a policy's block, and for which steps.

const COLOUR_OF_KIND = new Map([
  ["activation", "heat"],
  ["scratch", "second"],
]);

/** Buffers and scratch, the largest first. All but the weights have a `first` and a `last` step. */
function memoryBlocks() {
  const blocks = buffers.map(({ kind, name, bytes, offset, writers, readers }) => {
    const users = [...new Set([...writers, ...readers])].sort((left, right) => left.id - right.id);
    const [first, last] =
      kind === "activation" ? [users[0]?.id, users.at(-1)?.id] : [0, steps.length - 1];
    const owner = writers[0] ?? readers[0];
    return {
      use: kind,
      label: name || owner?.module || owner?.operator || "",
      bytes,
      offset,
      first,
      last,
      steps: users,
    };
  });
  for (const { step, bytes, offset } of data.memory.scratch) {
    const owner = steps[step];
    blocks.push({
      use: "scratch",
      label: owner.module || owner.operator,
      bytes,
      offset,
      first: step,
      last: step,
      steps: [owner],
    });
  }
  return blocks
    .filter((block) => block.first !== undefined)
    .map((block) => Object.assign(block, { kind: "buffer", name: `${block.use} ${block.label}` }))
    .sort((left, right) => right.bytes - left.bytes);
}

/** The bytes in use at each step. */
function liveBytes(placed) {
  const changes = new Array(steps.length + 1).fill(0);
  for (const { first, last, bytes } of placed) {
    changes[first] += bytes;
    changes[last + 1] -= bytes;
  }
  let live = 0;
  return steps.map((step) => (live += changes[step.id]));
}

const stepRangeOf = ({ first, last }) => (first === last ? `${first}` : `${first}–${last}`);
const blockMatches = (block) => matches(block, ({ name }) => name) || block.steps.some(stepMatches);

function planPane(placed, onPick) {
  const { blockBytes, concurrent } = data.memory;
  const live = liveBytes(placed);
  const peak = most(live, (bytes) => bytes);
  const margin = { left: 64, right: 12, top: 14, bottom: 38 };
  let [from, to] = [0, steps.length];

  function paint(chart) {
    const [right, bottom] = [chart.width - margin.right, chart.height - margin.bottom];
    const [x, y] = [
      linearScale(from, to, margin.left, right),
      linearScale(0, blockBytes, bottom, margin.top),
    ];
    for (const tick of roundTicks(0, blockBytes, 8, 1)) {
      chart.line("line", [
        [margin.left, y(tick)],
        [right, y(tick)],
      ]);
      chart.text("faint", withPrefix(tick, "B"), margin.left - 6, y(tick), "right");
    }
    for (const tick of roundTicks(from, to - 0.5, 12, 1))
      chart.text("faint", tick, x(tick + 0.5), bottom + 12, "center");
    chart.text("faint", "step", (margin.left + right) / 2, bottom + 28, "center");

    chart.context.beginPath();
    chart.context.rect(margin.left, 0, right - margin.left, bottom + 1);
    chart.context.clip();
    const isChosen = (block) =>
      block === state.selected ||
      (state.selected?.kind === "step" && block.steps.includes(state.selected));
    const inSight = placed.filter(({ first, last }) => last + 1 > from && first < to);
    const thinned = (size) => (size > 3 ? size - 1 : Math.max(size, 1));
    for (const block of [
      ...inSight.filter((block) => !isChosen(block)),
      ...inSight.filter(isChosen),
    ]) {
      const [left, top] = [x(block.first), y(block.offset + block.bytes)];
      const [width, height] = [x(block.last + 1) - left, y(block.offset) - top];
      const colour = isChosen(block)
        ? "accent"
        : !blockMatches(block)
          ? "line"
          : (COLOUR_OF_KIND.get(block.use) ?? "quiet");
      chart.box(colour, left, top, thinned(width), thinned(height));
      chart.mark(block, left, top, width, height);
    }
    const first = Math.floor(from);
    const level = (bytes, index) => [
      [x(first + index), y(bytes)],
      [x(first + index + 1), y(bytes)],
    ];
    chart.line("text", live.slice(first, Math.ceil(to)).flatMap(level));
  }

  const describe = (block) =>
    `${block.name}\n${withPrefix(block.bytes, "B")} at offset ${count(block.offset)}, steps ${stepRangeOf(block)}`;
  const chart = new Chart({
    label: "Each buffer's offset and size, over the steps",
    paint,
    describe,
    onPick,
  });

  /** Shows `width` steps, with `step` at `share` of the way across. */
  function showSteps(step, share, width) {
    width = Math.min(Math.max(width, 8), steps.length);
    from = Math.max(0, Math.min(step - share * width, steps.length - width));
    to = from + width;
    chart.draw();
  }
  chart.canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const share = (event.offsetX - margin.left) / (chart.width - margin.left - margin.right);
      const width = to - from;
      showSteps(
        from + (share + event.deltaX / chart.width) * width,
        share,
        width * 1.25 ** Math.sign(event.deltaY),
      );
    },
    { passive: false },
  );
  const focus = () => state.selected?.first ?? state.selected?.id ?? (from + to) / 2;
  const zoom = (label, factor) =>
    button("", label, () => showSteps(focus(), 0.5, (to - from) * factor));

  const keys = [
    legendKey("heat", "activation"),
    legendKey("second", "a step's scratch"),
    legendKey("quiet", "input, output, state"),
    legendKey("text", "bytes in use"),
  ];
  const sharing = concurrent
    ? "Steps that may run side by side share no bytes, so the block may exceed the peak. "
    : "";
  const remark = element("p", "remark", ...keys, element("br"), `${sharing}The wheel zooms.`);
  const { root, status } = pane(
    "plan",
    `Plan of the ${data.backend} backend`,
    [zoom("Zoom in", 0.25), zoom("Zoom out", 4)],
    chart.root,
    remark,
  );
  status.textContent = `a block of ${withPrefix(blockBytes, "B")}; at most ${withPrefix(peak, "B")} in use, at step ${live.indexOf(peak)}`;
  onChange(() => chart.draw());
  return root;
}

function memoryView() {
  const blocks = memoryBlocks();
  const weights = blocks.filter((block) => block.use === "weight");
  const placed = blocks.filter((block) => block.use !== "weight");
  let listed = placed;

  function fill(row, block) {
    row.title = block.name;
    row.append(
      span("word", block.use),
      tailCell("grow", block.label),
      span("word faint", block.use === "weight" ? "" : stepRangeOf(block)),
      barCell(withPrefix(block.bytes, "B"), block.bytes / listed[0].bytes),
    );
  }
  const list = new List({
    label: "Buffers",
    fill,
    onPick: (block) => select(block, list),
    onOpen: () => showView("steps"),
  });
  const buttons = choice(
    [
      ["In the block", placed],
      ["Weights", weights],
    ],
    (chosen) => {
      listed = chosen;
      refill();
    },
  );
  const { host, pinned, device } = data.memory;
  const totals = Object.entries({ host, pinned, device }).map(
    ([name, bytes]) => `${withPrefix(bytes, "B")} ${name}`,
  );
  const { root, status } = pane(
    "buffers",
    "Buffers",
    buttons,
    element(
      "div",
      "columns",
      span("word", "kind"),
      span("grow", "of"),
      span("word", "steps"),
      span("number", "size"),
    ),
    list.root,
    element(
      "p",
      "remark",
      `In all ${totals.join(", ")}, with ${withPrefix(
        sum(weights, (block) => block.bytes),
        "B",
      )} of weights as stored. A driver's own memory is extra.`,
    ),
  );

  function refill() {
    list.setItems(listed.filter(blockMatches));
    status.textContent = count(list.items.length);
  }
  function pickOnChart(block) {
    select(block);
    if (listed !== placed) buttons[0].click();
    list.reveal(list.items.indexOf(block));
  }
  onChange((what) => (what === "search" ? refill() : list.draw()));
  refill();
  return { parts: [planPane(placed, pickOnChart), root], mainList: () => list };
}
