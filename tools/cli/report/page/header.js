// What the page is of, its headline figures, and what it lacks.

function fillHeader() {
  const machine = run && [
    run.device,
    run.backend === "cpu" && counted(run.threads, "thread"),
    run.plan_id && `plan ${run.plan_id}`,
  ];
  const facts = [
    data.policy,
    `${data.backend} backend`,
    ...(machine ?? []),
    `content ${data.contentId.slice(0, 12)}`,
  ];
  document.title = `${data.file} – Actuon report`;
  byId("identity").append(
    element("h1", "", data.file),
    element(
      "p",
      "faint",
      ...facts.filter(Boolean).flatMap((fact, index) => [index > 0 && " · ", span("", fact)]),
    ),
  );

  const figure = (value, label, className = "") =>
    element("div", "", element("b", className, value), span("faint", label));
  const { host, pinned, device } = data.memory;
  const worst = most(actionSeries, (series) => series.worst);
  const figures = [
    run?.p50_ms !== undefined &&
      !isVirtual &&
      figure(duration(1e3 * run.p50_ms), `a chunk; worst ${duration(1e3 * run.max_ms)}`),
    roofline && figure(duration(roofline.chunkUs), `model floor, ${roofline.model}`, "model"),
    figure(
      withPrefix(
        sum(chunkSteps, (step) => step.flops),
        "FLOP",
      ),
      `in ${counted(chunkSteps.length, "step")}`,
    ),
    figure(withPrefix(host + pinned + device, "B"), "memory"),
    run &&
      actionSeries.length > 0 &&
      (run.testFault
        ? figure("✗ failed", "against PyTorch's actions", "bad")
        : figure(`✓ ${errorText(worst)}`, "from PyTorch's actions", "good")),
  ];
  byId("figures").append(...figures.filter(Boolean));
}

function fillNotices() {
  const lacking = [
    data.excerpts.length === 0 && "source text",
    !nodes.some((node) => node.operands.length > 0 || node.result) && "operands or result types",
  ].filter(Boolean);
  const notices = [
    run?.testFault,
    run?.timingFault && `Timing failed: ${run.timingFault}`,
    run?.plan_fallback && `The plan was ignored: ${run.plan_fallback}`,
    isVirtual &&
      `${run.device} is a simulator. Its pseudo-times count instructions, and say nothing about a GPU's speed.`,
    !run &&
      `Nothing was run, so there are no times and none of Actuon's actions. Steps are weighed by ${cost.label}.`,
    run &&
      !isTimed &&
      !run.timingFault &&
      `The ${run.backend} backend cannot time its steps, so they are weighed by ${cost.label}.`,
    nodes.length === 0 &&
      "The bundle has no provenance, so there is no source, captured graph or module to show. If it was stripped, give its side file with --provenance.",
    nodes.length > 0 &&
      lacking.length > 0 &&
      `The bundle holds no ${lacking.join(", ")}. Export it again to add them.`,
  ];
  byId("notices").append(...notices.filter(Boolean).map((text) => element("p", "notice", text)));
}
