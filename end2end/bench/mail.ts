import type { Section } from "./report.ts";

export const mail: Section = () => Promise.resolve([]);
