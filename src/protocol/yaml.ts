import { isAlias, isCollection, isNode, isPair, type Node, parseAllDocuments } from "yaml";
import { quote } from "../util/errors.js";
import { LIMITS } from "./limits.js";

/**
 * Puts each anchor's node in the place of its aliases, and measures the text that they stand for. The parser's own
 * guard counts uses, and so cannot tell a short list that is used often from a file that grows exponentially.
 */
class AliasExpander {
  private readonly anchors = new Map<string, { node: Node; length?: number }>();
  private added = 0;

  expandDocument(contents: unknown): void {
    this.anchors.clear();
    this.expand(contents);
  }

  private expand(node: unknown): unknown {
    if (isAlias(node)) return this.resolve(node.source);
    if (isPair(node)) Object.assign(node, { key: this.expand(node.key), value: this.expand(node.value) });
    if (!isNode(node)) return node;
    const anchored: { node: Node; length?: number } = { node };
    if (node.anchor) this.anchors.set(node.anchor, anchored);
    const [addedBefore, [start = 0, end = 0] = []] = [this.added, node.range ?? undefined];
    if (isCollection(node)) node.items = node.items.map((item) => this.expand(item));
    anchored.length = end - start + this.added - addedBefore;
    return node;
  }

  private resolve(name: string): Node {
    const anchored = this.anchors.get(name);
    if (anchored?.length === undefined)
      throw new Error(`The alias ${quote(`*${name}`)} must come after the whole of its anchor`);
    this.added += anchored.length;
    if (this.added > LIMITS.yamlAliasCharacters)
      throw new Error(`Its aliases stand for more than the limit of ${LIMITS.yamlAliasCharacters} characters`);
    return anchored.node;
  }
}

/** Gives the value of each document in the text, and leaves out the empty ones. */
export function parseYamlDocuments(text: string): { number: number; value: unknown }[] {
  const aliases = new AliasExpander();
  // The parser would print its warnings, which quote the file unescaped.
  return parseAllDocuments(text, { merge: true, logLevel: "error" }).flatMap((document, index) => {
    const [fault] = document.errors;
    // We keep only the first line of the parser's message. The rest quotes the file, which may hold a token.
    if (fault) throw new Error(fault.message.split("\n")[0]?.replace(/:$/, ""));
    aliases.expandDocument(document.contents);
    const value: unknown = document.toJS();
    return value === null ? [] : [{ number: index + 1, value }];
  });
}
