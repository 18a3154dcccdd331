import { defineConfig } from "vite";

export default defineConfig({
  logLevel: "warn",
  // Nothing is inlined, which the Content-Security-Policy would refuse.
  build: { outDir: "../dist/console", emptyOutDir: true, assetsInlineLimit: 0, modulePreload: false },
});
