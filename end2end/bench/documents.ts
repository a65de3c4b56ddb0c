import type { Section } from "./report.ts";

export const documents: Section = () => Promise.resolve([]);
