import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, inject, onTestFinished } from "vitest";
import { newSchema } from "./cluster.js";

export type Location = { path: string } | { url: string };
export type NewDatabase = () => Promise<Location>;

export const postgresUrl = inject("postgresUrl");

/** Removed when the test ends. */
export function scratchDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "sensus-test-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export const newSqlite = async () => ({ path: join(scratchDirectory(), "sensus.db") });
export const newPostgres = async () => ({ url: await newSchema(postgresUrl as string) });

export function onBothDatabases(suite: (newDatabase: NewDatabase) => void) {
  describe("SQLite", () => suite(newSqlite));
  describe.skipIf(!postgresUrl)("PostgreSQL", () => suite(newPostgres));
}

/** The other kind of database, where there is one. */
export function newOtherDatabase(location: Location) {
  return "path" in location && postgresUrl ? newPostgres() : newSqlite();
}
