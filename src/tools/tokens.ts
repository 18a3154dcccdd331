type Counter = (text: string) => number;

/** The tokenizer's default of 100,000 lets ids that never recur fill memory. */
const CACHED_WORDS = 5000;

let counter: Promise<Counter> | undefined;

async function loadCounter(): Promise<Counter> {
  const { countTokens, setMergeCacheSize } = await import("gpt-tokenizer/encoding/o200k_base");
  setMergeCacheSize(CACHED_WORDS);
  // A source's text may spell a special token; it is still text.
  const asText = { disallowedSpecial: new Set<string>() };
  return (text) => countTokens(text, asText);
}

/** Counts o200k tokens. The tables load on first use, which a short answer never reaches. */
export function tokenCounter(): Promise<Counter> {
  counter ??= loadCounter();
  return counter;
}
