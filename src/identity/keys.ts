import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import type { Database } from "../db/driver.js";
import { sql } from "../db/sql.js";
import type { Micros } from "../protocol/time.js";

export function hashSecret(secret: string): Buffer {
  return hash("sha256", secret, "buffer");
}

/** Hashing first makes the comparison constant in time whatever the lengths. */
export function matchesSecret(offered: string, hashed: Buffer): boolean {
  return timingSafeEqual(hashSecret(offered), hashed);
}

/** The hash of the key that the first start made. `created` is the key itself, the one time that it is known. */
export function firstKey(database: Database, now: Micros): Promise<{ hashed: Buffer; created?: string }> {
  return database.write(async (transaction) => {
    // Servers that start together must agree on one key.
    transaction.script(database.ddl.migrationLock);
    const [stored] = await transaction.all<{ hash: string }>(sql`SELECT hash FROM api_keys`);
    if (stored) return { hashed: Buffer.from(stored.hash, "hex") };
    const created = `sensus_${randomBytes(24).toString("base64url")}`;
    const hashed = hashSecret(created);
    transaction.run(sql`INSERT INTO api_keys (hash, created_at) VALUES (${hashed.toString("hex")}, ${now})`);
    return { hashed, created };
  });
}
