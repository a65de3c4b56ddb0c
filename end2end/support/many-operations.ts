// A large API, made up: each operation has a description and eight arguments, as real ones do.

export interface Operation {
  name: string;
  description: string;
  properties: Record<string, { type: string; description: string }>;
}

export function operations(count: number): Operation[] {
  return Array.from({ length: count }, (_, n) => ({
    name: `thing_${n}`,
    description: `Lists the things of kind ${n}. ${"It says what is returned, and who may ask. ".repeat(5)}`.trim(),
    properties: Object.fromEntries(
      Array.from({ length: 8 }, (_, field) => [`field_${field}`, { type: "string", description: `What field ${field} of kind ${n} must be equal to.` }]),
    ),
  }));
}

export function openApiDocument(count: number): string {
  const paths = operations(count).map(({ name, description, properties }) => {
    const parameters = Object.entries(properties).map(([name, { type, description }]) => ({ name, in: "query", description, schema: { type } }));
    return [`/${name}`, { get: { operationId: name, description, parameters } }] as const;
  });
  return JSON.stringify({ openapi: "3.1.0", info: { title: "Things", version: "1" }, paths: Object.fromEntries(paths) });
}
