// The choice between light and dark. Until one is made, the system's setting applies.

const KEY = "eb-daemon-theme";

export function restoreTheme() {
  const chosen = storage()?.getItem(KEY);
  if (chosen) document.documentElement.dataset.theme = chosen;
}

export function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (dataset.theme ?? system) === "dark" ? "light" : "dark";
  if (next === system) {
    delete dataset.theme;
    storage()?.removeItem(KEY);
  } else {
    dataset.theme = next;
    storage()?.setItem(KEY, next);
  }
}

// Merely naming `localStorage` throws in a browser that blocks site data.
function storage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}
