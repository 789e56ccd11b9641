// Source, captured graph and steps side by side, under a strip of the whole chunk.

function timelinePane() {
  function paint(chart) {
    const x = linearScale(0, totalCost, 0, chart.width);
    const chosen = [];
    let start = 0;
    for (const step of chunkSteps) {
      const [left, width] = [x(start), x(start + cost.of(step)) - x(start)];
      start += cost.of(step);
      chart.mark(step, left, 0, width, chart.height);
      if (state.linked.has(step)) chosen.push([left, Math.max(width - 1, 2)]);
      const isProduct = ["matmul", "convolution"].includes(step.operator);
      const colour = !stepMatches(step)
        ? "line"
        : isProduct
          ? "heat"
          : step.operator === "attention"
            ? "second"
            : "quiet";
      chart.box(colour, left, 3, width > 3 ? width - 1 : Math.max(width, 1), chart.height - 6);
    }
    for (const [left, width] of chosen) chart.box("accent", left, 0, width, chart.height);
  }

  const chart = new Chart({
    label: `The steps of a chunk, each as wide as its ${cost.label}`,
    paint,
    describe: (step) =>
      `${titleOf(step)}\n${cost.text(cost.of(step))}, ${percent(cost.of(step) / totalCost)}`,
    onPick: select,
  });
  const keys = [
    legendKey("heat", "matmul, convolution"),
    legendKey("second", "attention"),
    legendKey("quiet", "other"),
  ];
  const { root, status } = pane(
    "timeline",
    "One chunk",
    [element("div", "faint", ...keys)],
    chart.root,
  );
  status.textContent = `${counted(chunkSteps.length, "step")} in order, each as wide as its ${cost.label}; ${cost.text(totalCost)} in all`;
  onChange(() => chart.draw());
  return root;
}

function stepsView() {
  const panes = [sourcePane(), graphPane(), stepsPane()];
  const filter = button("", "Only linked rows (f)", () => {
    state.onlyLinked = !state.onlyLinked;
    filter.ariaPressed = String(state.onlyLinked);
    announce("filter");
  });
  Object.assign(filter, { id: "only-linked", ariaPressed: "false" });

  panes.forEach(({ list }, index) =>
    list.root.addEventListener("keydown", (event) => {
      if (event.altKey || event.metaKey) return;
      const offset = event.key === "ArrowLeft" ? -1 : event.key === "ArrowRight" ? 1 : 0;
      panes[index + offset]?.list.root.focus();
    }),
  );
  const lists = panes.map(({ list }) => list).reverse();
  return {
    parts: [timelinePane(), ...panes.map(({ root }) => root), detailsPane([filter])],
    mainList: () => lists.find((list) => list.items.length > 0) ?? lists[0],
  };
}
