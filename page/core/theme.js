// Light or dark: the system's, unless the person has chosen the other.

const STORED = "windlass.theme.v1";
const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

export function isDark() {
  return root.dataset.theme ? root.dataset.theme === "dark" : system.matches;
}

/** Going back to what the system has forgets the choice. */
export function toggleTheme() {
  const choice = isDark() !== system.matches ? "" : isDark() ? "light" : "dark";
  root.dataset.theme = choice;
  withStorage((storage) => storage.setItem(STORED, choice));
}

/** @template T @param {(storage: Storage) => T} use */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    // A browser may forbid storage. The choice then lasts until the tab closes.
    return undefined;
  }
}

root.dataset.theme = withStorage((storage) => storage.getItem(STORED)) ?? "";
