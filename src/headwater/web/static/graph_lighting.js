// What is lit in the graph: for each table some of its columns, and the links between them.
const DIRECT = ["identity", "transformation", "aggregation", "opaque"];

export function readLinks(rows) {
  return rows.map(([from, source, to, target, use]) => ({ from, source, to, target, use, direct: DIRECT.includes(use) }));
}

export function unlit() {
  return { columns: new Map(), links: [], flags: new Map(), isFault: false };
}

function light(lighting, table, column) {
  if (!lighting.columns.has(table)) lighting.columns.set(table, new Set());
  if (column) lighting.columns.get(table).add(column);
}

// All that a column is made from, and all that is made from it.
export function trace(links, table, column) {
  const lighting = unlit();
  light(lighting, table, column);
  const ways = [
    [(link) => [link.to, link.target], (link) => [link.from, link.source]],
    [(link) => [link.from, link.source], (link) => [link.to, link.target]],
  ];
  for (const [near, far] of ways) {
    const next = Map.groupBy(links.filter((link) => link.target), (link) => JSON.stringify(near(link)));
    const reached = new Set([JSON.stringify([table, column])]);
    for (const key of reached) {
      for (const link of next.get(key) ?? []) {
        lighting.links.push(link);
        light(lighting, ...far(link));
        reached.add(JSON.stringify(far(link)));
      }
    }
  }
  return lighting;
}

export function cascade(path) {
  const lighting = { ...unlit(), isFault: true };
  path.forEach(({ table, column }, at) => {
    light(lighting, table, column);
    const before = path[at - 1];
    if (before && before.table !== table) {
      lighting.links.push({ from: before.table, source: before.column, to: table, target: column, direct: true });
    }
  });
  lighting.flags.set(path.at(-1).table, "Symptom");
  lighting.flags.set(path[0].table, path[0].table === path.at(-1).table ? "Cause and symptom" : "Cause");
  return lighting;
}

export function spread(tables, links, reached, origin) {
  const lighting = { ...unlit(), isFault: true, flags: new Map([[origin, "Fault"]]) };
  for (const { table, columns, every_column: every } of reached) {
    for (const column of [null, ...(every ? [] : columns)]) light(lighting, table, column);
  }
  return joined(lighting, tables, links, () => true);
}

export function changed(tables, links, changes) {
  const lighting = { ...unlit(), flags: new Map(changes.map(({ table, label }) => [table, label])) };
  for (const { table, columns } of changes) {
    for (const column of [null, ...columns]) light(lighting, table, column);
  }
  const isLit = (table) => lighting.columns.has(table);
  return joined(lighting, tables.filter(({ name }) => isLit(name)), links, isLit);
}

// Lights the links between lit columns, and an edge from each other input that `counts`.
function joined(lighting, tables, links, counts) {
  const isLit = (table, column) => lighting.columns.get(table)?.has(column);
  lighting.links = links.filter((link) => isLit(link.from, link.source) && isLit(link.to, link.target));
  for (const { name: to, inputs } of tables) {
    const unlinked = inputs.filter(counts).filter((from) => !lighting.links.some((link) => link.from === from && link.to === to));
    lighting.links.push(...unlinked.map((from) => ({ from, to, direct: true })));
  }
  return lighting;
}
