// Tables as boxes of buttons, over edges in SVG.
import { classes, element } from "./dom.js";
import { place } from "./graph_layout.js";

const WIDTH = 196;
const HEAD = 44;
const ROW = 24;
const LEAST_GAP = 52;
const MOST_GAP = 120;
const TOOLS = { source: "source", job: "Spark", view: "dbt view", quarantine: "", "": "" };

// Layers stand as far apart as the room allows, since edges are easier to follow then.
export function spaceOut(layers, room) {
  const spare = (room - layers.length * WIDTH) / Math.max(layers.length - 1, 1);
  const gap = Math.round(Math.min(Math.max(spare, LEAST_GAP), MOST_GAP));
  layers.forEach((layer, at) => layer.forEach((node) => (node.x = at * (WIDTH + gap))));
}

export function boxOf(nodes) {
  return {
    left: Math.min(...nodes.map((node) => node.x)),
    right: Math.max(...nodes.map((node) => node.x)) + WIDTH,
    top: Math.min(...nodes.map((node) => node.y)),
    bottom: Math.max(...nodes.map((node) => node.y + node.height)),
  };
}

export function draw(world, scene) {
  const { tables, layout, lighting, opened } = scene;
  const rows = new Map();
  for (const { name, columns } of tables.values()) {
    const lit = lighting.columns.get(name);
    const shown = opened.has(name) ? columns : columns.filter((column) => lit?.has(column));
    rows.set(name, { shown, rest: shown.length && columns.length - shown.length });
  }
  place(layout.layers, (name) => HEAD + ROW * (rows.get(name).shown.length + Math.sign(rows.get(name).rest)), HEAD / 2);
  for (const [name, size] of Object.entries({ width: WIDTH, head: HEAD, row: ROW })) {
    world.style.setProperty(`--${name}`, `${size}px`);
  }
  world.classList.toggle("has-lit", lighting.columns.size > 0);
  const boxes = layout.layers.flat().filter((node) => node.name).map((node) => box(scene, node, rows.get(node.name)));
  world.replaceChildren(element("svg", { "aria-hidden": true }, ...edges(scene, rows)), ...boxes);
}

function edges({ layout, links, lighting, opened }, rows) {
  const height = (node, column) => {
    const at = rows.get(node.name).shown.indexOf(column);
    return node.y + (at < 0 ? HEAD / 2 : HEAD + ROW * (at + 0.5));
  };
  const [plain, lit] = [[], []];
  for (const { from, to, lanes } of layout.edges) {
    const path = ({ source, target }, flags) => {
      const stops = [[from.x + WIDTH, height(from, source)], ...lanes.map((lane) => [lane.x, lane.y])];
      return element("path", { d: curve([...stops, [to.x, height(to, target)]]), class: classes(flags) });
    };
    const between = (link) => link.from === from.name && link.to === to.name;
    const shining = lighting.links.filter(between);
    lit.push(...shining.map((link) => path(link, { lit: true, indirect: !link.direct })));
    const both = opened.has(from.name) && opened.has(to.name);
    const own = both ? links.filter((link) => between(link) && link.target) : [];
    plain.push(...own.map((link) => path(link, { column: true, indirect: !link.direct })));
    if (!own.length && !shining.length) plain.push(path({}, {}));
  }
  return [...plain, ...lit];
}

// Each stop between the first and the last is a lane, which runs level past its layer's tables.
function curve([start, ...stops]) {
  let [x, y] = start;
  const steps = stops.map(([nextX, nextY], at) => {
    // An edge that points backwards arches over the tables between its ends.
    const [reach, rise] = nextX > x ? [(nextX - x) / 2, 0] : [WIDTH, 2 * HEAD];
    const step = `C${x + reach} ${y - rise} ${nextX - reach} ${nextY - rise} ${nextX} ${nextY}`;
    [x, y] = [nextX + WIDTH, nextY];
    return at < stops.length - 1 ? `${step}H${x}` : step;
  });
  return `M${start.join(" ")}${steps.join("")}`;
}

// Names in one project tend to differ at their ends, so it is the middle that goes.
function shortened(name, most) {
  return name.length > most ? `${name.slice(0, most - 12)}…${name.slice(-9)}` : name;
}

function box({ tables, lighting, opened, selected, focus, more }, node, { shown, rest }) {
  const table = tables.get(node.name);
  const { name } = table;
  const button = (attributes, ...children) => element("button", { type: "button", "data-table": name, ...attributes }, ...children);
  const beyond = (count, side, what) => count && element(
    "a",
    { class: `more ${side}`, href: more(name), title: `Show more ${what} of ${name}` },
    `+${count}`,
  );
  // What follows a last dot is a table's name, unless it is a file's extension.
  const cut = name.search(table.kind ? /\./ : /[/:][^/:.]*(\.\w{1,7})?$|\.[^/:.]*$/);
  const lit = lighting.columns.get(name);
  const made = element(
    "div",
    { class: classes({ node: true, lit, focus: name === focus, outside: !table.kind }), role: "group", "aria-label": name },
    lighting.flags.has(name) && element("span", { class: classes({ flag: true, error: lighting.flags.get(name) === "Error" }) }, lighting.flags.get(name)),
    button(
      { class: "head", title: name, "aria-expanded": opened.has(name) },
      element("small", {}, [name.slice(0, cut), TOOLS[table.kind] ?? "dbt"].filter(Boolean).join(" · ")),
      element("b", {}, shortened(name.slice(cut + 1), 21)),
    ),
    ...shown.map((column) => button(
      {
        class: classes({ row: true, lit: lit?.has(column) }),
        title: column,
        "aria-label": column,
        "data-column": column,
        "aria-pressed": selected?.table === name && selected.column === column,
      },
      shortened(column, 26),
    )),
    rest && button({ class: "row rest" }, `${rest} more`),
    beyond(table.more_inputs, "up", "inputs"),
    beyond(table.more_readers, "down", "readers"),
  );
  Object.assign(made.style, { left: `${node.x}px`, top: `${node.y}px` });
  return made;
}
