import { PRIVATE_TEXT, type Reply, type Request, StandIn } from "./server.js";

export function descriptor(kind: string, name: string, spec: object = {}, annotations: object = {}) {
  const metadata = {
    name,
    description: PRIVATE_TEXT,
    annotations: { "example.com/token": PRIVATE_TEXT, ...annotations },
  };
  return { apiVersion: "backstage.io/v1alpha1", kind, metadata, spec };
}

export class Backstage extends StandIn {
  pageSize = 2;

  constructor(public entities: any[]) {
    super();
  }

  protected answer({ url, query, headers }: Request): Reply {
    if (url.pathname !== "/api/catalog/entities/by-query") return { status: 404 };
    const all = headers.authorization === `Bearer ${this.token}` ? this.entities : [];
    const start = Number(query.cursor ?? 0);
    const end = start + Math.min(Number(query.limit ?? 200), this.pageSize);
    return { body: { items: all.slice(start, end), pageInfo: end < all.length ? { nextCursor: String(end) } : {} } };
  }
}
