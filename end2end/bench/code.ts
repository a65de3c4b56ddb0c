// `code_exec` against the same interpreter started bare. Ours includes the request and the call's two commits.
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { Gateway, run } from "../support/gateway.ts";
import { doors } from "./doors.ts";
import { percentile, type Row, time } from "./report.ts";

const RUNS = 15;
/** The sandbox's, so that both sides run the same programs. */
const PATH = "/usr/local/bin:/usr/bin:/bin";
const TABLE = { format: "csv", name: "data", columns: ["n", "text"], rows: Array.from({ length: 100_000 }, (_, n) => [n, "x".repeat(40)]) };
const SUM = `import csv
rows = csv.reader(open("data.csv", encoding="utf-8-sig"))
next(rows)
open("doubled.txt", "w").writelines(f"{2 * int(n)}\\n" for n, _ in rows)
print(42)`;

export async function code(): Promise<Row[]> {
  const gateway = await Gateway.start({ env: { AIHUMMER_APPROVAL_TOOLS: "none" } });
  try {
    await gateway.set("AIHUMMER_CODE_EXEC", "1");
    const door = doors(gateway, await gateway.createAgent("bench"));
    const made = await door.REST("doc_generate", JSON.stringify(TABLE));
    const { file } = (JSON.parse(made) as { result: { file: { id: string; url: string } } }).result;
    writeFileSync(join(gateway.scratch, "data.csv"), Buffer.from(await (await fetch(file.url)).arrayBuffer()));
    const cases: [string, string, string, string, string[]][] = [
      ["a line of Python", "python", "python3", "print(42)", []],
      ["a line of shell", "shell", "bash", "echo 42", []],
      ["a line of JavaScript", "javascript", "node", "console.log(42)", []],
      ["Python, 4.8 MB in and 0.6 MB out", "python", "python3", SUM, [file.id]],
    ];
    const rows: Row[] = [];
    for (const [what, language, program, source, files] of cases) {
      const median = async (work: () => Promise<string>) => {
        const samples = await time(RUNS, async () => {
          const answer = await work();
          if (!/"stdout": ?"42\\n"/.test(answer)) throw new Error(`Wrong result for ${what}: ${answer}`);
        });
        return percentile(samples, 50);
      };
      writeFileSync(join(gateway.scratch, "main"), source);
      const options = { cwd: gateway.scratch, env: { PATH, LANG: "C.UTF-8" } };
      const bare = await median(async () => JSON.stringify(await run(program, ["main"], options)));
      const args = JSON.stringify({ language, code: source, files });
      const ours: Record<string, number> = {};
      for (const [name, send] of Object.entries(door)) ours[name] = await median(() => send("code_exec", args));
      // The CLI's time includes starting it.
      const overhead = Math.max(ours.MCP, ours.REST) - bare;
      rows.push({
        what: `\`code_exec\`, ${what}`,
        ours: `${Object.entries(ours).map(([name, ms]) => `${name} ${ms.toFixed(1)} ms`).join("; ")}; overhead ${overhead.toFixed(1)} ms`,
        peer: `bare ${program}: ${bare.toFixed(1)} ms`,
        ratio: bare / (bare + overhead),
        target: "under 30 ms more",
        met: overhead < 30,
      });
    }
    return rows;
  } finally {
    await gateway.stop();
  }
}
