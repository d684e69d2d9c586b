// Describes elements, and patches the page to match, so focus and scrolling survive each update.
//
// Strings only ever become text nodes or attribute values: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked"]);
// Control characters, and the marks that reorder text so that it reads as something else.
const UNSEEN = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

const drawn = new WeakMap();

/** `h("a.row.wide", { href }, ...children)`. A child that is `null` or `false` draws nothing. */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { key, ...rest } = props ?? {};
  if (classes.length) rest.class = [...classes, rest.class ?? ""].join(" ").trim();
  return { tag, key, props: rest, children };
}

/** Make the children of `parent` match `children`. */
export function patch(parent, children) {
  const old = new Map();
  for (const node of parent.childNodes) old.set(drawn.get(node).identity, node);

  const nodes = [];
  for (const [identity, child] of identified(children, "")) {
    const node = old.get(identity) ?? create(parent, child);
    old.delete(identity);
    update(node, child);
    drawn.set(node, { identity, child });
    nodes.push(node);
  }
  for (const node of old.values()) node.remove();

  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

// A child without a key is known by its place among the arguments, empty ones included. So a
// banner that comes and goes does not make its siblings look new.
function* identified(children, prefix) {
  for (const [index, child] of children.entries()) {
    if (Array.isArray(child)) yield* identified(child, `${prefix}${index}.`);
    else if (child?.tag) yield [`${prefix}${child.tag}:${child.key ?? index}`, child];
    else if (child || child === 0) yield [`${prefix}${index}`, String(child)];
  }
}

function create(parent, child) {
  if (!child.tag) return document.createTextNode("");
  return child.tag === "svg" || parent.namespaceURI === SVG
    ? document.createElementNS(SVG, child.tag)
    : document.createElement(child.tag);
}

function update(node, child) {
  const before = drawn.get(node)?.child;
  if (before === child) return;
  if (!child.tag) {
    node.data = child.replace(UNSEEN, spelled);
    return;
  }
  // Children first: a `select` takes only a value that one of its options has.
  patch(node, child.children);
  for (const name of Object.keys({ ...before?.props, ...child.props })) {
    const value = child.props[name];
    if (PROPERTIES.has(name)) {
      if (node[name] !== value) node[name] = value;
    } else if (value !== before?.props[name]) {
      assign(node, name, value);
    }
  }
}

function assign(node, name, value) {
  if (name.startsWith("on")) node[name] = value ?? null;
  // Through the object model, since the content security policy forbids `style` attributes.
  else if (name.startsWith("--")) node.style.setProperty(name, value);
  else if (value == null || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}

function spelled(character) {
  const code = character.charCodeAt(0);
  const hex = code.toString(16);
  return code < 0x100 ? `\\x${hex.padStart(2, "0")}` : `\\u${hex}`;
}
