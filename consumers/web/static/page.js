// The page's options, resources and theme, and the making of elements.

export const options = JSON.parse(byId("options").textContent);
export const darkTheme = matchMedia("(prefers-color-scheme: dark)");
export const isTouchScreen = matchMedia("(pointer: coarse)").matches;

const PATIENCE_MILLISECONDS = 20_000;

export function byId(id) {
  return document.getElementById(id);
}

/** Strings among the children become text, never markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null && child !== undefined && child !== false));
  return made;
}

/** Make `parent` hold a child for each entry of a Map. Those that stay keep the focus, and a click. */
export function reconcile(parent, entries, create, update) {
  const focused = document.activeElement;
  const present = new Map([...parent.children].map((child) => [child.dataset.name, child]));
  for (const [name, child] of present) {
    if (!entries.has(name)) child.remove();
  }
  let next = parent.firstElementChild;
  for (const [name, item] of entries) {
    const child = present.get(name) ?? create(item, name);
    child.dataset.name = name;
    update(child, item, name);
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** Scroll a list, but not the page, so that its chosen entry shows. */
export function reveal(list) {
  const [own, entry] = [list, list.querySelector(".chosen")].map((node) => node?.getBoundingClientRect());
  if (entry && (entry.top < own.top || entry.bottom > own.bottom)) {
    list.scrollTop += (entry.top + entry.bottom - own.top - own.bottom) / 2;
  }
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export async function request(url, milliseconds = PATIENCE_MILLISECONDS) {
  const response = await fetch(url, { signal: AbortSignal.timeout(milliseconds) });
  if (!response.ok) throw new Error(`The server answered ${response.status}`);
  return response;
}

/** A compressed resource, from the page itself or else from its server. */
async function open(name) {
  const held = byId(`resource:${name}`);
  const response = await request(held ? `data:;base64,${held.textContent}` : `api/${name}`);
  return new Response(response.body.pipeThrough(new DecompressionStream("gzip")));
}

export async function load(name) {
  return (await open(name)).json();
}

/** Add a library's script or style sheet, once. */
export async function install(name) {
  if (byId(name)) return;
  const textContent = await (await open(name)).text();
  if (!byId(name))
    document.head.prepend(element(name.endsWith(".js") ? "script" : "style", { id: name, textContent }));
}

/** Variables of the style sheet as plain colours, for the libraries that draw. */
export function themeColours(parent, names) {
  const probe = parent.appendChild(element("i"));
  const colours = names.map((name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  });
  probe.remove();
  return Object.fromEntries(colours);
}
