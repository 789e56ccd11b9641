// The steps that the runtime runs, in their order or the costliest first.

function stepsPane() {
  const largest = most(steps, cost.of);
  const byCost = [...steps].sort((left, right) => (cost.of(right) ?? -1) - (cost.of(left) ?? -1));
  let ordered = steps;

  function fill(row, step) {
    row.title = `${titleOf(step)}\n${step.inputs.join(", ")} → ${step.output}`;
    row.append(
      span("index", step.id),
      span("word", step.operator),
      step.module
        ? tailCell("grow", step.module)
        : tailCell("grow faint", shortPlaceOf(step.chiefNode?.sourceLine)),
    );
    if (!step.inChunk || step.mostRuns > 1) row.append(span("tag", step.method));
    row.append(
      span("shape faint", shapeOf(step.output)),
      barCell(cost.text(cost.of(step)), cost.of(step) / largest),
    );
  }

  const [number, weight] = choice(
    [
      ["#", steps, "index"],
      [cost.label, byCost, "number"],
    ],
    (order) => {
      ordered = order;
      made.refill();
    },
  );
  weight.title = "Sort, the largest first";
  const made = linkedPane({
    id: "steps",
    title: "Steps",
    noun: "step",
    columns: [
      number,
      span("word", "operator"),
      span("grow", "module"),
      span("shape", "output"),
      weight,
    ],
    itemsNow: () => ordered,
    isMatch: stepMatches,
    firstLinkOf: (step) => step,
    fill,
  });
  return made;
}
