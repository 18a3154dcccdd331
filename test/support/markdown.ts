import { readFileSync } from "node:fs";

const FENCE = /^```(\w*)\n(.*?)^```$/gms;

/** The parts of a Markdown file that the manual's tests look at. */
export function readPage(path: string) {
  const text = readFileSync(path, "utf8");
  const prose = text.replace(FENCE, "");
  const headings = Array.from(prose.matchAll(/^(#+) (.*)$/gm), ([, marks = "", title = ""]) => ({ marks, title }));
  return {
    blocks: Array.from(text.matchAll(FENCE), ([, language = "", code = ""]) => ({ language, code })),
    levels: headings.map(({ marks }) => marks.length),
    /** As GitHub makes them. */
    anchors: headings.map(({ title }) =>
      title
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, "")
        .replaceAll(" ", "-"),
    ),
    relativeLinks: Array.from(prose.replace(/`[^`]*`/g, "").matchAll(/\]\(([^)]+)\)/g), ([, to = ""]) => to).filter(
      (to) => !/^[a-z]+:/.test(to),
    ),
    tableRows: prose.match(/^\|/gm)?.length ?? 0,
  };
}
