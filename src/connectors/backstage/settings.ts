import { z } from "zod";
import { idText, nameText } from "../../protocol/schema.js";
import { pollSettings } from "../common/settings.js";
import type { ConnectionFrom } from "../connector.js";

export const backstageSchema = z
  .strictObject({
    type: z.literal("backstage"),
    ...pollSettings,
    files: z.array(idText).min(1).optional(),
    readers: z.array(nameText).optional(),
  })
  .refine(({ url, files }) => !url !== !files, "must have either url or files");

export type BackstageConnection = ConnectionFrom<typeof backstageSchema>;
