import { readFile, stat } from "node:fs/promises";
import { relative, resolve } from "node:path";
import { glob } from "tinyglobby";
import { LIMITS } from "../../protocol/limits.js";
import { parseYamlDocuments } from "../../protocol/yaml.js";
import { messageOf, quote } from "../../util/errors.js";
import { decodeLines } from "../../util/json.js";

export interface BackstageDescriptor {
  /** Says where the descriptor came from, for error messages. */
  origin: string;
  body: unknown;
}

/** Finds the files for a path or a glob. A folder means every catalog-info file anywhere below it. */
async function filesAt(pattern: string, directory: string): Promise<string[]> {
  const path = resolve(directory, pattern);
  const found = await stat(path).catch(() => undefined);
  if (found?.isFile()) return [path];
  const options = {
    cwd: found ? path : directory,
    absolute: true,
    expandDirectories: false,
    ignore: ["**/node_modules/**"],
  };
  const files = await glob(found ? "**/catalog-info.{yaml,yml}" : pattern, options);
  if (files.length === 0) throw new Error(`No file matches ${quote(pattern)}`);
  return files.sort();
}

async function readDocuments(path: string): Promise<{ number: number; value: unknown }[]> {
  if ((await stat(path)).size > LIMITS.bodyBytes) throw new Error(`it is larger than ${LIMITS.bodyBytes} bytes`);
  const documents = parseYamlDocuments(decodeLines(await readFile(path)));
  // A failed write leaves a file empty, and that must not delete what it described.
  if (documents.length === 0) throw new Error("it is empty. Restore it, or remove it to delete its entities");
  return documents;
}

/** A file that cannot be read is reported to `onFault`, and the other files are still read. */
export async function readDescriptors(
  patterns: readonly string[],
  directory: string,
  onFault: (cause: string) => void,
): Promise<BackstageDescriptor[]> {
  const descriptors: BackstageDescriptor[] = [];
  const orNothing =
    (prefix: string) =>
    (error: unknown): never[] => {
      onFault(prefix + messageOf(error).replace(/\.$/, ""));
      return [];
    };
  const paths = await Promise.all(patterns.map((pattern) => filesAt(pattern, directory).catch(orNothing(""))));
  for (const path of new Set(paths.flat())) {
    const name = relative(directory, path);
    for (const { number, value } of await readDocuments(path).catch(orNothing(`${name}: `)))
      descriptors.push({ origin: `${name}, document ${number}`, body: value });
  }
  return descriptors;
}
