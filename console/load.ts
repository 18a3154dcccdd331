import { useEffect, useState } from "preact/hooks";
import type { AnswerTo, ToolName } from "../src/protocol/answers/index.js";
import { ApiError, pages } from "./api.js";

const REFRESH_MS = 10_000;

export interface Loaded<Data> {
  data: Data | undefined;
  /** If `data` is set as well, then a refresh has failed and the data may be out of date. */
  error: Error | undefined;
  reload(): void;
}

/**
 * Loads data. When `about` changes, it forgets the old data and loads again; a mere reload keeps the old data on screen
 * meanwhile.
 */
export function useLoad<Data>(
  load: () => Promise<Data>,
  about: unknown,
  { isLive = false, round = 0 } = {},
): Loaded<Data> {
  const key = JSON.stringify(about);
  const [state, setState] = useState<{ key?: string; data?: Data | undefined; error?: Error }>({});
  const [reloads, setReloads] = useState(0);
  const reload = (): void => setReloads((count) => count + 1);
  useEffect(() => {
    let isWanted = true;
    let timer: number | undefined;
    const refresh = (): void => {
      if (document.hidden) timer = window.setTimeout(refresh, 1000);
      else reload();
    };
    void load()
      .then(
        (data) => isWanted && setState({ key, data }),
        (error: Error) => {
          // What the reader may no longer see does not stay on screen.
          const isRefused = error instanceof ApiError && error.status >= 400 && error.status < 429;
          if (isWanted)
            setState((before) => ({ key, error, data: before.key === key && !isRefused ? before.data : undefined }));
        },
      )
      .then(() => {
        if (isLive && isWanted) timer = window.setTimeout(refresh, REFRESH_MS);
      });
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, reloads, round]);
  return state.key === key
    ? { data: state.data, error: state.error, reload }
    : { data: undefined, error: undefined, reload };
}

export interface LoadedPages<Data> extends Loaded<Data> {
  /** This loads another page. It is undefined when there is none. */
  more: (() => void) | undefined;
}

/** Calls a tool, and types its answer by the tool's name and arguments. */
export function useTool<Name extends ToolName, const Args extends object>(
  name: Name,
  args: Args,
  { isLive = false, firstPages = 1 } = {},
): LoadedPages<AnswerTo<Name, Args>> {
  const [count, setCount] = useState(firstPages);
  const loaded = useLoad(() => pages(name, args, count), [name, args], { isLive, round: count });
  return { ...loaded, more: loaded.data?.meta.next_cursor ? () => setCount(count + 1) : undefined };
}
