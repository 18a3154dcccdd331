import { hash, timingSafeEqual } from "node:crypto";

export function hashSecret(secret: string): Buffer {
  return hash("sha256", secret, "buffer");
}

/** Hashing first makes the comparison constant in time whatever the lengths. */
export function matchesSecret(offered: string, hashed: Buffer): boolean {
  return timingSafeEqual(hashSecret(offered), hashed);
}
