import type { Label } from "../../projections/read/labels.js";

const NAME_CHARACTERS = 48;

/** Names a subject in a line of text: by its key, and then by as much of its name as tells what it is. */
export function caption({ text, name }: Label): string {
  if (name === undefined || name === text) return text;
  const characters = Array.from(name.slice(0, 2 * NAME_CHARACTERS + 1));
  const shown = characters.length > NAME_CHARACTERS ? `${characters.slice(0, NAME_CHARACTERS - 1).join("")}…` : name;
  return `${text} (${shown})`;
}
