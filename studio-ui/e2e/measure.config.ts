// The Playwright configuration of the latency measurements.

import { defineConfig } from "@playwright/test";

import testConfig from "./playwright.config";

export default defineConfig({ ...testConfig, globalSetup: undefined, testMatch: "*.measure.ts", timeout: 0 });
