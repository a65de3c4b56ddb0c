// `make bench`: main.ts [--data FOLDER] [SECTION…]
import { cpus } from "node:os";
import { parseArgs } from "node:util";

import { sql } from "./sql.ts";
import { mail } from "./mail.ts";
import { media } from "./media.ts";
import { documents } from "./documents.ts";
import { code } from "./code.ts";
import { pairing } from "./pairing.ts";
import { business } from "./business.ts";
import { catalog } from "./catalog.ts";
import { formats } from "./formats.ts";
import { forwarding } from "./forwarding.ts";
import { openapi } from "./openapi.ts";
import { browser } from "./browser.ts";
import { calls } from "./calls.ts";
import { footprint } from "./footprint.ts";
import { http } from "./http.ts";
import { knowledge, meaning, memory } from "./library.ts";
import { pages } from "./pages.ts";
import { type Section, table } from "./report.ts";
import { search } from "./search.ts";
import { skills } from "./skills.ts";
import { stdio } from "./stdio.ts";
import { web } from "./web.ts";

const SECTIONS: Record<string, Section> = {
  calls,
  footprint,
  search,
  web,
  http,
  browser,
  pages,
  memory,
  knowledge,
  meaning,
  sql,
  mail,
  media,
  documents,
  code,
  pairing,
  business,
  catalog,
  forwarding,
  openapi,
  stdio,
  skills,
  formats,
};

const { values, positionals } = parseArgs({ options: { data: { type: "string" } }, allowPositionals: true });
const unknown = positionals.find((name) => !(name in SECTIONS));
if (unknown) throw new Error(`There is no section ${unknown}. Choose from: ${Object.keys(SECTIONS).join(", ")}.`);

console.log(`${cpus().length} cores of ${cpus()[0].model}, shared with the load generator.`);
for (const [name, section] of Object.entries(SECTIONS)) {
  if (positionals.length === 0 || positionals.includes(name)) {
    console.log(`\n## ${name}\n\n${table(await section({ data: values.data || undefined }))}`);
  }
}
