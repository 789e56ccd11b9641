// A chunk's time by module or by operator, as a tree with the costliest first.

/** `pathOf(step)` gives the labels of the groups that hold a step, outermost first. */
function groupSteps(items, pathOf, separator) {
  const makeGroup = (label, name, parent) => ({
    kind: "group",
    label,
    name,
    parent,
    steps: [],
    children: new Map(),
  });
  const root = makeGroup("whole chunk", "whole chunk", null);
  for (const step of items) {
    let group = root;
    root.steps.push(step);
    for (const label of pathOf(step)) {
      const parent = group;
      group = entryOf(parent.children, label, () =>
        makeGroup(label, parent === root ? label : parent.name + separator + label, parent),
      );
      group.steps.push(step);
    }
  }

  function finish(group, depth) {
    // A module that holds nothing but one other shares its row.
    while (group !== root && group.children.size === 1) {
      const [only] = group.children.values();
      if (only.steps.length < group.steps.length) break;
      Object.assign(group, {
        label: group.label + separator + only.label,
        name: only.name,
        children: only.children,
      });
    }
    const children = [...group.children.values()];
    const nested = new Set(children.flatMap((child) => child.steps));
    if (children.length > 0 && nested.size < group.steps.length) {
      const own = group.steps.filter((step) => !nested.has(step));
      children.push({
        ...makeGroup("(its own steps)", `${group.name} (its own steps)`, group),
        steps: own,
      });
    }
    for (const key of ["us", "floorUs", "flops", "bytes"])
      group[key] = sum(group.steps, (step) => step[key]);
    for (const child of children) finish(Object.assign(child, { parent: group }), depth + 1);
    Object.assign(group, {
      depth,
      cost: sum(group.steps, cost.of),
      children: children.sort((left, right) => right.cost - left.cost),
    });
    group.isOpen = group === root || (group.cost >= totalCost / 5 && children.length <= 32);
  }
  finish(root, 0);
  return root;
}

/** Each is a heading, and the cell of a group. */
function timeColumns() {
  const plain = (textOf) => (group) => span("number", textOf(group));
  const modelled = (textOf) => (group) => span("number model", textOf(group));
  const isMeasured = isTimed && !isVirtual;
  return [
    ["steps", plain((group) => count(group.steps.length))],
    isTimed && [cost.label, plain((group) => duration(group.us))],
    ["share", (group) => barCell(percent(group.cost / totalCost), group.cost / totalCost)],
    ["FLOPs", plain((group) => withPrefix(group.flops))],
    ["bytes", plain((group) => withPrefix(group.bytes, "B"))],
    isMeasured && ["FLOP/s", plain((group) => withPrefix((1e6 * group.flops) / group.us))],
    roofline && ["model floor", modelled((group) => duration(group.floorUs))],
    isMeasured &&
      roofline?.wasTimed && [
        "floor / time",
        modelled((group) => percent(group.floorUs / group.us)),
      ],
  ].filter(Boolean);
}

const DEEPEST_MODULE = 32;

function timeView() {
  const byModule = {
    separator: ".",
    pathOf: (step) =>
      step.module
        ? step.module.split(".", DEEPEST_MODULE)
        : ["(no module)", shortPlaceOf(step.chiefNode?.sourceLine) || step.operator],
  };
  const byOperator = { separator: " ", pathOf: (step) => [step.operator, step.output] };
  const groupings = [
    ["By module", byModule],
    ["By operator", byOperator],
  ];
  if (!steps.some((step) => step.module)) groupings.shift();
  const columns = timeColumns();
  let grouping = groupings[0][1];
  let tree;

  const isParent = (group) => group.children.length > 0;
  const rowsOf = (group) => (group.isOpen ? [group, ...group.children.flatMap(rowsOf)] : [group]);

  function setOpen(group, isOpen) {
    const { scrollTop } = list.root;
    group.isOpen = isOpen;
    list.setItems(rowsOf(tree));
    list.root.scrollTop = scrollTop;
    list.pick(list.items.indexOf(group));
  }

  function fill(row, group) {
    const twist = span("twist", !isParent(group) ? "" : group.isOpen ? "▾" : "▸");
    twist.style.marginLeft = `${14 * group.depth}px`;
    twist.onclick = (event) => {
      event.preventDefault();
      setOpen(group, !group.isOpen);
    };
    row.title = group.name;
    row.append(twist, span("grow", group.label), ...columns.map(([, cellOf]) => cellOf(group)));
  }

  const list = new List({
    label: "Modules",
    fill,
    onPick: (group) => select(group, list),
    onOpen: () => showView("steps"),
  });
  list.root.addEventListener("keydown", (event) => {
    const group = list.items[list.cursor];
    if (!group || event.altKey || event.metaKey) return;
    if (event.key === "ArrowRight") setOpen(group, true);
    if (event.key !== "ArrowLeft") return;
    if (group.isOpen && isParent(group)) setOpen(group, false);
    else if (group.parent) list.pick(list.items.indexOf(group.parent));
  });

  const chart = rooflinePane(
    () => list.items.filter((group) => !group.isOpen || !isParent(group)),
    (group) => list.pick(list.items.indexOf(group)),
  );
  const headings = columns.map(([label]) =>
    span(label.includes("floor") ? "number model" : "number", label),
  );
  const buttons = choice(groupings, (chosen) => {
    grouping = chosen;
    regroup();
  });
  const { root, status } = pane(
    "modules",
    "Where a chunk goes",
    buttons,
    element("div", "columns", span("grow"), ...headings),
    list.root,
    element("p", "remark", timeRemark()),
  );

  function regroup() {
    const found = chunkSteps.filter(stepMatches);
    tree = groupSteps(found, grouping.pathOf, grouping.separator);
    if (found.length < chunkSteps.length) tree.label = tree.name = "steps that match";
    list.setItems(found.length > 0 ? rowsOf(tree) : []);
    status.textContent = `shares of ${cost.label}; Enter or a double click shows a row's steps`;
    chart.draw();
  }

  onChange((what) => {
    if (what === "search") return regroup();
    list.draw();
    chart.draw();
  });
  regroup();
  return { parts: [root, chart.root], mainList: () => list };
}

function timeRemark() {
  return [
    isTimed &&
      `Each step's typical ${cost.label} over ${counted(run.iterations, "chunk")} on ${run.device}.`,
    isTimed &&
      run.eventUs > 0 &&
      `Steps are timed one at a time, which adds about ${duration(run.eventUs)} to each, so their sum exceeds a chunk's time.`,
    roofline &&
      `The floor is a model: the least time that the data sheet of the ${roofline.model} allows. Only the figure at the top adds launches.`,
    "A fused step is charged to the module of its main operation.",
  ]
    .filter(Boolean)
    .join(" ");
}
