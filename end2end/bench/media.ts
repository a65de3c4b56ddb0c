import type { Section } from "./report.ts";

export const media: Section = () => Promise.resolve([]);
