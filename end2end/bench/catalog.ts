import type { Section } from "./report.ts";

export const catalog: Section = () => Promise.resolve([]);
