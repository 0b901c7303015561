const SVG = "http://www.w3.org/2000/svg";

// Children that are strings become text, so no value is ever read as markup.
export function element(tag, attributes = {}, ...children) {
  const node = ["svg", "path"].includes(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

export function classes(flags) {
  return Object.keys(flags).filter((name) => flags[name]).join(" ");
}
