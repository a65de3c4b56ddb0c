import type { Section } from "./report.ts";

export const sql: Section = () => Promise.resolve([]);
