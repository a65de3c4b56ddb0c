import type { Section } from "./report.ts";

export const business: Section = () => Promise.resolve([]);
