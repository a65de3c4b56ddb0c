import type { Section } from "./report.ts";

export const pairing: Section = () => Promise.resolve([]);
