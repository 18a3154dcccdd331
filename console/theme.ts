const STORED = "sensus-theme";

/** An empty theme means that the console follows the system's. */
export function storedTheme(): string {
  return localStorage.getItem(STORED) ?? "";
}

export function chooseTheme(theme: string): string {
  localStorage.setItem(STORED, theme);
  document.documentElement.dataset.theme = theme;
  return theme;
}
