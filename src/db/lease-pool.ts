/** Lends each resource to one borrower at a time, first come first served. */
export class LeasePool<Resource> {
  readonly all: Resource[] = [];
  private readonly idle: Resource[] = [];
  private readonly waiting: ((resource: Resource) => void)[] = [];

  constructor(
    private readonly size: number,
    private readonly create: () => Resource,
  ) {}

  async lease<Result>(work: (resource: Resource) => Promise<Result>): Promise<Result> {
    const resource = this.idle.pop() ?? this.grow() ?? (await new Promise<Resource>((lend) => this.waiting.push(lend)));
    try {
      return await work(resource);
    } finally {
      const next = this.waiting.shift();
      if (next) next(resource);
      else this.idle.push(resource);
    }
  }

  private grow(): Resource | undefined {
    if (this.all.length >= this.size) return undefined;
    const resource = this.create();
    this.all.push(resource);
    return resource;
  }
}
