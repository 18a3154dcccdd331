import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connect, staleCauses, started } from "../support/connectors.js";
import { onBothDatabases, scratchDirectory } from "../support/databases.js";
import { times } from "../support/facts.js";
import { Backstage } from "../support/stand-ins/backstage.js";
import { World } from "../support/world.js";

const described = (kind: string, name = "api") => `---\nkind: "${kind}"\nmetadata: { name: ${name} }\n`;
const BOTH = ["component:default/api", "payments"];

async function setUp(database: any) {
  const [world, configDirectory] = [await World.open(database), scratchDirectory()];
  const files = { url: undefined, token_env: undefined, files: ["*.yaml"] };
  const { tryPoll } = connect(world, await started(new Backstage([])), { name: "catalog", ...files });
  writeFileSync(join(configDirectory, "team.yaml"), described("Group", "payments"));
  /** Saves api.yaml and polls. It gives the entities, and why the source is stale. */
  return async (text: string, options: object = {}) => {
    writeFileSync(join(configDirectory, "api.yaml"), text);
    await tryPoll({ configDirectory, ...options });
    return [(await world.ids()).sort(), String(await staleCauses(world))];
  };
}

onBothDatabases((newDatabase) => {
  test("a misspelt kind or an empty file is a fault that names the file, and deletes nothing", async () => {
    const save = await setUp(newDatabase());
    expect(await save(described("Component"))).toEqual([BOTH, ""]);
    const misspelt = ["Componnet", "Component ", "Cmpnent", "Service", ""].map((kind) => described(kind));
    for (const text of [...misspelt, "", "\ufeff\r\n", "# Nothing\n---\n"])
      expect(await save(text)).toEqual([BOTH, expect.stringContaining("api.yaml")]);
    expect(await save(described("Service"), { allowDeletions: true })).toEqual([["payments"], ""]);
    expect(await save(described("Service"))).toEqual([["payments"], ""]);
  });

  test("a custom kind is skipped quietly, also when an entity of its name is removed", async () => {
    const save = await setUp(newDatabase());
    const custom = described("Environment") + described("App", "shop") + described("Template");
    expect(await save(custom + described("Component"))).toEqual([BOTH, ""]);
    expect(await save(custom)).toEqual([["payments"], ""]);
  });

  test("one anchor may be used 150 times", async () => {
    const save = await setUp(newDatabase());
    const spec = `spec:\n  owner: &team payments\n  links: [${times(150, () => "*team")}]\n`;
    expect(await save(described("Component") + spec)).toEqual([BOTH, ""]);
  });
});
