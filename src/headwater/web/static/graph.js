// The lineage graph: what is open, selected and lit, and what a click does.
import { element } from "./dom.js";
import { boxOf, draw, spaceOut } from "./graph_draw.js";
import { arrange } from "./graph_layout.js";
import { cascade, changed, readLinks, spread, trace, unlit } from "./graph_lighting.js";
import { Viewport } from "./graph_viewport.js";

const LEGIBLE = 0.75;
const TALLEST = 500;

const holder = document.querySelector(".graph");
const [canvas, world, inspector] = [".canvas", ".world", ".inspector"].map((part) => holder.querySelector(part));
const { graph, marks } = JSON.parse(holder.querySelector("script").textContent);
const fillsPage = holder.classList.contains("full");
const links = readLinks(graph.links);

const resting = marks.path
  ? cascade(marks.path)
  : marks.reached
    ? spread(graph.tables, links, marks.reached, marks.focus)
    : marks.changed
      ? changed(graph.tables, links, marks.changed)
      : unlit();

const scene = {
  tables: new Map(graph.tables.map((table) => [table.name, table])),
  links,
  layout: arrange(graph.tables),
  lighting: resting,
  opened: new Set(),
  selected: marks.column ? { table: marks.focus, column: marks.column } : null,
  focus: marks.focus,
  address(page, name) {
    return `${holder.dataset.root}${page}${page === "tables" ? "/" : "?target="}${encodeURIComponent(name)}`;
  },
  // The table in the centre may have more neighbours than are ever drawn at once.
  more: (name) => scene.address("lineage", name) + (fillsPage && name === marks.focus ? `&turn=${marks.turn + 1}` : ""),
};

const viewport = new Viewport(canvas, world, { ownsWheel: fillsPage, onFit: fit });

function fit() {
  const all = boxOf(scene.layout.layers.flat());
  viewport.centre(all, viewport.scaleFor(all));
}

// The whole graph if it can be read at that size; else what is lit, or the table asked about.
function frame() {
  const { nodes, layers } = scene.layout;
  const named = (names) => [...names].map((name) => nodes.get(name)).filter(Boolean);
  const lit = named(scene.lighting.columns.keys());
  const boxes = [layers.flat(), lit].filter((some) => some.length).map(boxOf);
  const box = boxes.find((one) => viewport.scaleFor(one) >= LEGIBLE);
  const [subject] = named([marks.path?.[0].table ?? marks.focus]);
  if (box) viewport.centre(box, viewport.scaleFor(box));
  else viewport.centre(subject ? boxOf([subject]) : boxes[0], LEGIBLE);
}

function show() {
  const { selected } = scene;
  scene.lighting = selected?.column ? trace(links, selected.table, selected.column) : resting;
  holder.classList.toggle("fault", scene.lighting.isFault);
  draw(world, scene);
  inspector.replaceChildren(...(selected ? details(selected).filter(Boolean) : []));
  if (!fillsPage) {
    const { top, bottom } = boxOf(scene.layout.layers.flat());
    canvas.style.height = `${Math.max(canvas.clientHeight, Math.min(bottom - top + 56, TALLEST))}px`;
  }
}

function details({ table, column }) {
  const name = column ? `${table}.${column}` : table;
  const list = (title, found, label) => {
    const uses = Map.groupBy(found, label);
    const line = ([other, own]) =>
      element("li", {}, `${other} `, element("span", { class: "muted" }, own.map(({ use }) => use.replace("_", " ")).join(", ")));
    return uses.size && element("div", {}, element("h3", {}, title), element("ul", {}, ...[...uses].map(line)));
  };
  const actions = element(
    "p",
    { class: "actions" },
    scene.tables.get(table).kind && element("a", { href: scene.address("tables", table) }, "Open the table"),
    element("a", { href: scene.address("lineage", name) }, "Centre the graph on it"),
  );
  const into = (target) => links.filter((link) => link.to === table && link.target === target);
  const source = (link) => `${link.from}.${link.source}`;
  const target = (link) => (link.target ? `${link.to}.${link.target}` : `the rows of ${link.to}`);
  return [
    element("div", {}, element("h2", {}, name), actions),
    // A table, or a column such as a count, is made from no column's values.
    list("Made from", into(column), source) || list("Its rows are decided by", into(null), source),
    list("Used by", links.filter((link) => link.from === table && link.source === column), target),
  ];
}

// What was clicked stays where it is on the screen, and keeps the keyboard's focus.
function select(selected, anchor) {
  const node = scene.layout.nodes.get(anchor.table);
  const before = node.y;
  scene.selected = selected;
  show();
  viewport.pan(0, (before - node.y) * viewport.scale);
  const same = ({ dataset }) => dataset.table === anchor.table && dataset.column === selected?.column;
  [...world.querySelectorAll("button")].find(same)?.focus({ preventScroll: true });
}

canvas.addEventListener("click", (event) => {
  if (canvas.classList.contains("dragging") || event.target.closest("a")) return;
  const { table, column } = event.target.closest("button")?.dataset ?? {};
  if (!table) return scene.selected && select(null, scene.selected);
  if (column) return select(scene.selected?.table === table && scene.selected.column === column ? null : { table, column }, { table });
  const opens = !scene.opened.delete(table);
  if (opens) scene.opened.add(table);
  select(scene.selected?.column ? scene.selected : opens ? { table } : null, { table });
  if (opens) viewport.reveal([...world.children].find((box) => box.ariaLabel === table));
});
holder.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && scene.selected) select(null, scene.selected);
});
for (const button of holder.querySelectorAll("[data-zoom]")) {
  const { zoom } = button.dataset;
  button.addEventListener("click", () => (zoom === "fit" ? fit() : viewport.zoom(Number(zoom))));
}

spaceOut(scene.layout.layers, canvas.clientWidth - 120);
show();
frame();
