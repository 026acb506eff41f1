// The Mantine theme, and its CSS variables for the light and dark color schemes.

import { createTheme, type CSSVariablesResolver } from "@mantine/core";

const SMALL_SIZE = { defaultProps: { size: "xs" } };

export const theme = createTheme({
  primaryColor: "cyan",
  primaryShade: 9,
  defaultRadius: "sm",
  cursorType: "pointer",
  respectReducedMotion: true,
  fontFamily: "Inter, system-ui, sans-serif",
  fontFamilyMonospace: "'JetBrains Mono', ui-monospace, Menlo, Consolas, monospace",
  fontSizes: { xs: "0.78rem", sm: "0.83rem", md: "0.87rem" },
  headings: {
    fontWeight: "600",
    sizes: { h1: { fontSize: "1.25rem" }, h2: { fontSize: "0.95rem" }, h3: { fontSize: "0.83rem" } },
  },
  colors: {
    dark: [
      "#d7dce2",
      "#b8c0c9",
      "#96a0ac",
      "#6b7582",
      "#333b45",
      "#29303a",
      "#20262e",
      "#191e25",
      "#13171c",
      "#0e1115",
    ],
  },
  components: {
    Button: SMALL_SIZE,
    TextInput: SMALL_SIZE,
    Textarea: SMALL_SIZE,
    PasswordInput: SMALL_SIZE,
    Autocomplete: SMALL_SIZE,
    TagsInput: SMALL_SIZE,
    Checkbox: SMALL_SIZE,
    Switch: SMALL_SIZE,
    Select: { defaultProps: { size: "xs", allowDeselect: false, checkIconPosition: "right" } },
    ActionIcon: { defaultProps: { variant: "subtle", color: "gray" } },
    Alert: { defaultProps: { p: "sm" } },
    Badge: { defaultProps: { variant: "light", radius: "sm", tt: "none", fw: 600 } },
    Paper: { defaultProps: { withBorder: true, radius: "md" } },
    Tooltip: { defaultProps: { openDelay: 300, fz: "xs", events: { hover: true, focus: true, touch: false } } },
    Modal: { defaultProps: { closeButtonProps: { "aria-label": "Close" } }, styles: { title: { fontWeight: 600 } } },
    Table: { defaultProps: { fz: "sm", horizontalSpacing: "sm" } },
  },
});

/**
 * Returns the background and text colors of badges and alerts. Mantine's defaults are too saturated, and have low
 * contrast on white.
 */
function buildTintVariables(getTextColor: (color: string) => string): Record<string, string> {
  const mixTint = (color: string, percent: number) =>
    `color-mix(in srgb, var(--mantine-color-${color}-7) ${percent}%, transparent)`;
  return Object.fromEntries(
    ["cyan", "blue", "green", "yellow", "orange", "red", "gray"].flatMap((color) => [
      [`--mantine-color-${color}-light`, mixTint(color, 13)],
      [`--mantine-color-${color}-light-hover`, mixTint(color, 22)],
      [`--mantine-color-${color}-light-color`, getTextColor(color)],
    ]),
  );
}

export const resolveThemeVariables: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    ...buildTintVariables((color) => `color-mix(in srgb, var(--mantine-color-${color}-9) 75%, black)`),
    "--mantine-color-error": "var(--mantine-color-red-9)",
    "--mantine-color-text": "#1c232b",
    "--mantine-color-dimmed": "#626c77",
    "--mantine-color-placeholder": "#848e99",
    "--mantine-color-default-border": "#d8dde3",
  },
  dark: {
    ...buildTintVariables((color) => `var(--mantine-color-${color}-4)`),
    "--mantine-color-error": "var(--mantine-color-red-4)",
  },
});
