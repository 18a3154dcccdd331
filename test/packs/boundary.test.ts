import { readFileSync } from "node:fs";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";

const SOFTWARE_WORD = /["'`](software|organization)\.\w|packs\/software/;

test("outside the pack, the connectors and the demo, no code names the software domain", () => {
  const files = globSync("src/**/*.ts", { ignore: ["src/{packs,connectors,demo}/**"] });
  expect(files.length).toBeGreaterThan(100);
  const naming = files.flatMap((file) =>
    readFileSync(file, "utf8")
      .split("\n")
      // A comment or a message may give one as an example.
      .filter((line) => SOFTWARE_WORD.test(line) && !/^\s*(\/\/|\/?\*)|such as/.test(line))
      .map((line) => `${file}: ${line.trim()}`),
  );
  expect(naming).toEqual([]);
});

test("no exported type name means two things", () => {
  const names = globSync("src/**/*.ts").flatMap((file) =>
    Array.from(readFileSync(file, "utf8").matchAll(/^export (?:interface|type|class) (\w+)/gm), ([, name]) => name),
  );
  expect(names.filter((name, index) => names.indexOf(name) !== index)).toEqual([]);
});
