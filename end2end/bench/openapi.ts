import type { Section } from "./report.ts";

export const openapi: Section = () => Promise.resolve([]);
