import type { Section } from "./report.ts";

export const forwarding: Section = () => Promise.resolve([]);
