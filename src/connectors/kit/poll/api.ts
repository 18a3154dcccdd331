import { STATUS_CODES } from "node:http";
import LinkHeader from "http-link-header";
import pLimit, { type LimitFunction } from "p-limit";
import { fetchPatiently, type Patience, type Reply } from "../../../client/retry.js";
import { messageOf } from "../../../util/errors.js";
import { list, read } from "../payload.js";

const REDIRECTS = 5;

/** Its message goes to every reader of stale sources, so it holds no path and nothing of the reply's body. */
export class SourceError extends Error {
  constructor(
    message: string,
    readonly status?: number,
    /** No other request will fare better. */
    readonly isGeneral = false,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is SourceError {
  return error instanceof SourceError && !error.isGeneral && statuses.includes(error.status ?? 0);
}

export function tokenRefused(): SourceError {
  return new SourceError("The token was refused: it is wrong, expired or revoked", 401, true);
}

export interface ApiRules extends Pick<Patience, "throttleOf"> {
  base: string;
  headers: Record<string, string>;
  inFlight: number;
  /** Throws where a reply is a failure in disguise. */
  check?(reply: Reply): void;
}

/** What it takes to read a source. */
export interface Reach {
  token: string | undefined;
  /** Where the config file lies, for the paths in it. */
  directory: string;
  patience?: Patience | undefined;
  onRequest?: () => void;
}

export type Query = Record<string, string | number | boolean | undefined>;

export interface Page {
  /** Nothing, if it is as it was under the ETag given. */
  body: unknown;
  etag: string | undefined;
  next: URL | undefined;
}

export async function collect(pages: AsyncIterable<unknown[]>): Promise<unknown[]> {
  const all: unknown[] = [];
  for await (const page of pages) all.push(...page);
  return all;
}

/** A vendor's API. It only reads, and only from the configured origin. */
export class Api {
  private readonly limit: LimitFunction;
  private readonly origin: string;

  constructor(
    private readonly rules: ApiRules,
    private readonly reach: Reach,
  ) {
    this.limit = pLimit(rules.inFlight);
    this.origin = new URL(rules.base).origin;
  }

  async get(path: string, query: Query = {}): Promise<unknown> {
    return (await this.fetch(this.url(path, query))).body;
  }

  /** Follows the `Link` header, and never counts on totals. */
  async *pages(path: string, query: Query, etag?: string): AsyncGenerator<Page> {
    const seen = new Set<string>();
    for (let url: URL | undefined = this.url(path, query); url; ) {
      if (seen.has(url.href)) throw new SourceError("Its pages lead in a circle");
      const page: Page = await this.fetch(url, seen.size === 0 ? etag : undefined);
      seen.add(url.href);
      yield page;
      url = page.next;
    }
  }

  async *lists(path: string, query: Query = {}): AsyncGenerator<unknown[]> {
    for await (const { body } of this.pages(path, { ...query, per_page: 100 })) yield read(list, body);
  }

  all(path: string, query?: Query): Promise<unknown[]> {
    return collect(this.lists(path, query));
  }

  private url(path: string, query: Query): URL {
    const url = new URL(this.rules.base + path);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, String(value));
    return url;
  }

  /** A server behind a proxy may not know its own name, so a next link keeps its path and loses its host. */
  private nextIn({ headers }: Reply, from: URL): URL | undefined {
    const link = headers.get("link");
    const [next] = link ? LinkHeader.parse(link).rel("next") : [];
    const url = next && new URL(next.uri, from);
    return url && new URL(`${this.origin}${url.pathname}${url.search}`);
  }

  private async fetch(url: URL, etag?: string, redirects = 0): Promise<Page> {
    const { rules, reach } = this;
    const headers = {
      "user-agent": "sensus",
      accept: "application/json",
      ...rules.headers,
      ...(etag && { "if-none-match": etag }),
    };
    const reply = await this.limit(() => {
      reach.onRequest?.();
      return fetchPatiently(url, { headers }, { ...reach.patience, throttleOf: rules.throttleOf });
    }).catch((error: unknown) => Promise.reject(new SourceError(messageOf(error), undefined, true)));
    rules.check?.(reply);
    const { status } = reply;
    const location = status >= 300 && status < 400 ? reply.headers.get("location") : null;
    if (location) {
      const target = new URL(location, url);
      if (target.origin !== this.origin)
        throw new SourceError(
          `It redirects to ${target.origin}, where the token may not go. Check the connection's url`,
        );
      if (redirects === REDIRECTS) throw new SourceError("It redirects in a circle");
      return this.fetch(target, etag, redirects + 1);
    }
    if (status === 304) return { body: undefined, etag, next: undefined };
    if (status === 401) throw tokenRefused();
    if (status === 429 || rules.throttleOf?.(reply) !== undefined)
      throw new SourceError(`It keeps answering ${status}: its rate limit is used up`, status, true);
    if (status >= 300) throw new SourceError(`It answered ${status} ${STATUS_CODES[status] ?? ""}`.trim(), status);
    try {
      return {
        body: JSON.parse(reply.text),
        etag: reply.headers.get("etag") ?? undefined,
        next: this.nextIn(reply, url),
      };
    } catch {
      throw new SourceError("It did not answer in JSON. Check the connection's url", status);
    }
  }
}
