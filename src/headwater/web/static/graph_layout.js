// A layered layout. Tables go in layers from left to right, and an edge that skips layers gets a lane in each.
const STARTS = 8;
const SWEEPS = 6;
const SETTLINGS = 36;
const TABLE_GAP = 22;
const LANE_GAP = 10;

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

// The order depends on the edges alone, so opening a table moves others aside and never reshuffles them.
export function arrange(tables) {
  const nodes = new Map(tables.map(({ name }) => [name, { name, before: [], after: [] }]));
  const edges = tables.flatMap((table) =>
    table.inputs.map((input) => ({ from: nodes.get(input), to: nodes.get(table.name), lanes: [] })),
  );
  const sorted = assignLayers([...nodes.values()], edges);
  const layers = [];
  for (const node of sorted) (layers[node.layer] ??= []).push(node);
  const shared = new Map();
  for (const edge of edges.filter(({ from, to }) => from.layer < to.layer)) {
    let last = edge.from;
    for (let layer = last.layer + 1; layer < edge.to.layer; layer++) {
      // Edges from one table share their lanes, and part only at the end.
      const key = `${layer} ${edge.from.name}`;
      if (!shared.has(key)) {
        shared.set(key, { layer, before: [], after: [] });
        (layers[layer] ??= []).push(shared.get(key));
        join(last, shared.get(key));
      }
      edge.lanes.push((last = shared.get(key)));
    }
    join(last, edge.to);
  }
  return { nodes, edges, layers: untangled(layers.filter(Boolean)) };
}

// Gives each node a y, at its top. A table is level with its neighbours by its `anchor`, the middle of its head.
export function place(layers, heightOf, anchor) {
  for (const layer of layers) {
    for (const node of layer) Object.assign(node, { height: node.name ? heightOf(node.name) : 0, y: 0 });
    pack(layer, layer.map(() => 0));
  }
  const level = (node) => node.y + (node.name ? anchor : 0);
  for (let sweep = 0; sweep < SETTLINGS; sweep++) {
    for (const layer of sweep % 2 ? layers.toReversed() : layers) {
      const wanted = layer.map((node) => {
        const near = [...node.before, ...node.after];
        return near.length ? node.y + mean(near.map(level)) - level(node) : node.y;
      });
      pack(layer, wanted);
    }
  }
}

function join(from, to) {
  from.after.push(to);
  to.before.push(from);
}

// Other producers' events can make a circle. The edge that closes one is left to point backwards.
function assignLayers(nodes, edges) {
  const sorted = [];
  const entered = new Set();
  const visit = (node) => {
    if (entered.has(node)) return;
    entered.add(node);
    const inputs = edges.filter(({ to }) => to === node).map(({ from }) => from);
    inputs.forEach(visit);
    node.layer = Math.max(-1, ...inputs.map((input) => input.layer ?? -1)) + 1;
    sorted.push(node);
  };
  nodes.toSorted((a, b) => a.name.localeCompare(b.name)).forEach(visit);
  for (const node of sorted.toReversed()) {
    const readers = edges.filter(({ from, to }) => from === node && to.layer > node.layer);
    const inputs = edges.filter(({ to }) => to === node);
    if (readers.length && readers.length >= inputs.length) {
      node.layer = Math.min(...readers.map(({ to }) => to.layer)) - 1;
    }
  }
  return sorted;
}

function untangled(layers) {
  const number = (layer) => layer.forEach((node, at) => (node.order = at));
  let best = { crossings: Infinity };
  for (let sweep = 0; sweep < STARTS * SWEEPS && best.crossings; sweep++) {
    if (sweep % SWEEPS === 0) {
      // Sweeps settle in the nearest good order, so they start over from several.
      for (const layer of layers) layer.push(...layer.splice(0, (sweep / SWEEPS) % layer.length));
      layers.forEach(number);
    }
    const side = sweep % 2 ? "after" : "before";
    for (const layer of sweep % 2 ? layers.toReversed() : layers) {
      const pull = (node) => (node[side].length ? mean(node[side].map(({ order }) => order)) : node.order);
      number(layer.sort((a, b) => pull(a) - pull(b)));
    }
    const crossings = layers.reduce((sum, layer) => sum + crossingsAfter(layer), 0);
    if (crossings < best.crossings) best = { crossings, layers: layers.map((layer) => [...layer]) };
  }
  return best.layers;
}

function crossingsAfter(layer) {
  const pairs = layer.flatMap((node) => node.after.map((next) => [node.order, next.order]));
  return pairs.reduce((sum, [a, b]) => sum + pairs.filter(([c, d]) => a < c && b > d).length, 0);
}

// As near to the wanted places as can be without overlap: neighbours that collide move as one block.
function pack(layer, wanted) {
  const offsets = [0];
  layer.slice(1).forEach((node, at) => {
    const above = layer[at];
    offsets.push(offsets[at] + above.height + (node.name || above.name ? TABLE_GAP : LANE_GAP));
  });
  const blocks = [];
  wanted.forEach((y, at) => {
    let block = [y - offsets[at]];
    while (blocks.length && mean(blocks.at(-1)) > mean(block)) block = [...blocks.pop(), ...block];
    blocks.push(block);
  });
  blocks.flatMap((block) => block.map(() => mean(block))).forEach((y, at) => (layer[at].y = y + offsets[at]));
}
