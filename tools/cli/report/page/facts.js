// The report's data, with the links between its parts. Names are keys only of Maps.

const data = JSON.parse(byId("data").textContent);
const { steps, nodes, run, roofline } = data;

const sum = (items, valueOf) => items.reduce((total, item) => total + (valueOf(item) ?? 0), 0);
const most = (items, valueOf) => items.reduce((top, item) => Math.max(top, valueOf(item) ?? 0), 0);

/** The value under `key`, which `make` gives if there is none yet. */
function entryOf(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

const buffers = data.memory.buffers.map((buffer, id) => ({
  ...buffer,
  id,
  writers: [],
  readers: [],
}));

nodes.forEach((node, id) => Object.assign(node, { kind: "node", id, steps: [], users: [] }));
for (const node of nodes) {
  node.operands = [...new Set(node.operands)].map((id) => nodes[id]);
  for (const operand of node.operands) operand.users.push(node);
}

steps.forEach((step, id) => {
  Object.assign(step, { kind: "step", id, module: step.module ?? "", passes: step.passes ?? [] });
  step.nodes = (step.nodes ?? []).map((node) => nodes[node]);
  step.chiefNode = nodes[step.chiefNode ?? -1];
  step.reads = step.reads.map((buffer) => buffers[buffer]);
  step.writes = buffers[step.writes];
  for (const node of step.nodes) node.steps.push(step);
  for (const buffer of new Set(step.reads)) buffer.readers.push(step);
  step.writes.writers.push(step);
});

const chunkSteps = steps.filter((step) => step.inChunk);
const isTimed = steps.some((step) => step.us !== undefined);
// The virtual GPU's devices say so in their names. Its clock counts instructions.
const isVirtual = run?.device.startsWith("Virtual ") ?? false;

/** What steps are weighed by: their time, or else their floor, or else their operations. */
const cost = (() => {
  const weigh = (label, key, text) => ({
    label,
    text,
    of: (step) => (step.inChunk ? step[key] : undefined),
  });
  if (isTimed) return weigh(isVirtual ? "pseudo-time" : "time", "us", duration);
  if (roofline) return weigh("model floor", "floorUs", duration);
  return weigh("FLOPs", "flops", withPrefix);
})();
const totalCost = sum(steps, cost.of);

/** Each file that has text or that a node names, followed by those of its lines. */
const sourceRows = (() => {
  const files = new Map();
  const lineAt = (name, number) => {
    const file = entryOf(files, name, () => ({ kind: "file", name, lines: new Map() }));
    return entryOf(file.lines, number, () => ({ kind: "line", file, number, nodes: [] }));
  };
  for (const node of nodes.filter((node) => node.file)) {
    node.sourceLine = lineAt(node.file, node.line);
    node.sourceLine.nodes.push(node);
  }
  for (const { file, firstLine, text } of data.excerpts) {
    text
      .replace(/\n$/, "")
      .split("\n")
      .forEach((line, index) => (lineAt(file, firstLine + index).text = line));
  }
  for (const step of chunkSteps) {
    const line = step.chiefNode?.sourceLine;
    if (line) line.cost = (line.cost ?? 0) + cost.of(step);
  }
  const rows = [...files.values()].flatMap((file) => {
    const lines = [...file.lines.values()].sort((left, right) => left.number - right.number);
    lines.forEach(
      (line, index) => (line.followsGap = index > 0 && lines[index - 1].number + 1 < line.number),
    );
    file.nodes = lines.flatMap((line) => line.nodes);
    file.cost = sum(lines, (line) => line.cost);
    return [file, ...lines];
  });
  rows.forEach((row, id) => (row.id = id));
  return rows;
})();

const placeOf = (line) => `${line.file.name}:${line.number}`;
const shortPlaceOf = (line) => (line ? placeOf(line).split("/").pop() : "");
const shapeOf = (type) => type.slice(type.indexOf(" ") + 1);
const titleOf = (step) => `step ${step.id}: ${step.operator} ${step.module}`.trimEnd();
