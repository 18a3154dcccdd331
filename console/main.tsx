import { type JSX, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Replies } from "../src/http/replies.js";
import { ApiError, call, storedKey, storeKey } from "./api.js";
import { useLoad } from "./load.js";
import { Show } from "./parts/basics.js";
import { hrefOf, useRoute } from "./route.js";
import { Shell } from "./shell.js";
import { chooseTheme, storedTheme } from "./theme.js";
import { SignIn } from "./views/sign-in.js";

function App(): JSX.Element {
  const route = useRoute();
  const { key, ...params } = route.params;
  if (key) {
    // A link with `?key=` signs in. We take the key out of the address bar and the history at once.
    storeKey(key);
    history.replaceState(null, "", hrefOf(route.view, params));
  }
  const [isSignedOut, setSignedOut] = useState(false);
  const loaded = useLoad(() => call<Replies["caller"]>("GET", "/v1/caller"), [storedKey(), isSignedOut]);
  useEffect(() => {
    const onRefusal = (): void => setSignedOut(true);
    addEventListener("signed-out", onRefusal);
    return () => removeEventListener("signed-out", onRefusal);
  }, []);
  useEffect(() => {
    if (key) setSignedOut(false);
  }, [key]);
  function signOut(): void {
    storeKey(null);
    setSignedOut(true);
  }
  if (isSignedOut || (loaded.error instanceof ApiError && [401, 403].includes(loaded.error.status))) {
    const reason = storedKey() ? loaded.error?.message.replace(/ Send the header.*/, "") : undefined;
    return (
      <SignIn
        key={reason}
        reason={reason}
        onDone={() => {
          setSignedOut(false);
          loaded.reload();
        }}
      />
    );
  }
  return (
    <Show loaded={loaded}>
      {(caller) => <Shell route={{ ...route, params }} caller={caller} onSignOut={signOut} />}
    </Show>
  );
}

chooseTheme(storedTheme());
render(<App />, document.getElementById("app") as HTMLElement);
