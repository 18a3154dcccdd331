const STORED = "sensus-theme";

/** Empty for the system's own. */
export function storedTheme(): string {
  return localStorage.getItem(STORED) ?? "";
}

export function chooseTheme(theme: string): string {
  localStorage.setItem(STORED, theme);
  document.documentElement.dataset.theme = theme;
  return theme;
}
