// Tabs, keys, the theme, and the address that keeps the view and the selection.

const views = new Map([
  ["steps", { title: "Source and steps", build: stepsView }],
  ["time", { title: "Time", build: timeView }],
  ["memory", { title: "Memory", build: memoryView }],
  ["actions", { title: "Actions", build: actionsView }],
]);
const addressable = new Map([
  ["step", steps],
  ["node", nodes],
  ["line", sourceRows],
  ["file", sourceRows],
]);
let currentView = "steps";

/** A view is built when it is first shown. */
function showView(name) {
  currentView = name;
  const shown = views.get(name);
  if (!shown.root) {
    Object.assign(shown, shown.build());
    shown.root = Object.assign(element("div", "view", ...shown.parts), {
      id: `${name}-view`,
      role: "tabpanel",
    });
    byId("views").append(shown.root);
  }
  for (const view of views.values()) {
    view.tab.ariaSelected = String(view === shown);
    if (view.root) view.root.hidden = view !== shown;
  }
  showTooltip(null);
  shown.mainList?.().draw();
  shown.mainList?.().root.focus();
  writeAddress();
}

let addressTimer;

/** It waits, since a browser refuses to change the address as fast as a key repeats. */
function writeAddress() {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => {
    const item = state.selected;
    history.replaceState(
      null,
      "",
      `#${currentView}${addressable.has(item?.kind) ? `/${item.kind}/${item.id}` : ""}`,
    );
  }, 150);
}

function readAddress() {
  const [view, kind, id] = location.hash.slice(1).split("/");
  showView(views.has(view) ? view : "steps");
  select(addressable.get(kind)?.[Number(id)] ?? null);
}

function setDark(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  announce("theme");
}

function handleSearchKey(event) {
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  const list = views.get(currentView).mainList?.();
  list?.root.focus();
  list?.pick(0);
}

function clearSearchOrSelection() {
  if (byId("search").value === "" && document.activeElement !== byId("search")) return select(null);
  byId("search").value = "";
  search("");
  showView(currentView);
}

function handlePageKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
  if (event.target === byId("search") && event.key !== "Escape") return handleSearchKey(event);
  const action = new Map([
    ...[...views.keys()].map((name, index) => [String(index + 1), () => showView(name)]),
    ["/", () => byId("search").select()],
    ["f", () => byId("only-linked")?.click()],
    ["t", () => byId("theme").click()],
    ["?", () => byId("show-keys").click()],
    ["Escape", clearSearchOrSelection],
  ]).get(event.key);
  if (!action) return;
  event.preventDefault();
  action();
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
setDark(prefersDark.matches);
prefersDark.onchange = () => setDark(prefersDark.matches);
fillHeader();
fillNotices();
for (const [name, view] of views) {
  view.tab = Object.assign(
    button("", view.title, () => showView(name)),
    { role: "tab" },
  );
  byId("tabs").append(view.tab);
}
byId("theme").onclick = () => setDark(document.documentElement.dataset.theme !== "dark");
byId("show-keys").onclick = () => byId("keys").showModal();
byId("search").oninput = () => search(byId("search").value);
addEventListener("keydown", handlePageKey);
addEventListener("hashchange", readAddress);
onChange((what) => what === "selection" && writeAddress());
readAddress();
