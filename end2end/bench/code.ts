import type { Section } from "./report.ts";

export const code: Section = () => Promise.resolve([]);
