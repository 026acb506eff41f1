// The production build of the studio.

import { defineConfig } from "vite";

export default defineConfig({
  build: {
    // The bundle is loaded once, from the user's own server, so large chunks are acceptable.
    chunkSizeWarningLimit: 800,
    // Libraries have "use client" directives for React Server Components, which the studio does not use.
    rolldownOptions: {
      onLog(level, log, printLog) {
        if (log.code !== "MODULE_LEVEL_DIRECTIVE") printLog(level, log);
      },
    },
  },
});
