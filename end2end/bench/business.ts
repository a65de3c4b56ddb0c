// Bitrix24 and 1C, against loopback stand-ins that answer at once.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import { Gateway } from "../support/gateway.ts";
import { doors, mcpDoor, rival, throughEveryDoor } from "./doors.ts";
import { describe, load, MCP_HEADERS, mcpCall, startPeer } from "./load.ts";
import { type Row, time } from "./report.ts";

const MARK = "the-answer";
const [CONNECTIONS, SECONDS] = [8, 1];
/** As many as a fully published configuration has. */
const SETS = 4000;

const many = <T>(count: number, make: (index: number) => T): T[] => Array.from({ length: count }, (_, index) => make(index));

function metadata(): string {
  const fields = many(45, (n) => `<Property Name="РеквизитОбъекта${n}" Type="Edm.String" Nullable="true"/>`).join("\n");
  const key = '<Key><PropertyRef Name="Ref_Key"/></Key><Property Name="Ref_Key" Type="Edm.Guid"/><Property Name="Amount" Type="Edm.Double"/>';
  const types = many(SETS, (n) => `<EntityType Name="Document_${n}">${key}${fields}</EntityType>`);
  const sets = many(SETS, (n) => `<EntitySet Name="Document_${n}" EntityType="StandardODATA.Document_${n}"/>`);
  return `<Edmx><Schema>${types.join("")}<EntityContainer>${sets.join("")}</EntityContainer></Schema></Edmx>`;
}

function deals(count: number): string {
  const items = many(count, (id) => ({ id, title: `${MARK} ${id}`, stageId: "NEW", opportunity: 740.5, createdTime: "2027-01-15T14:30:00+03:00" }));
  return JSON.stringify({ result: { items }, total: count });
}

function tasks(count: number): string {
  const listed = many(count, (id) => ({ id: `${id}`, title: `${MARK} ${id}`, status: "2", responsibleId: "7", deadline: "2027-01-15T14:30:00+03:00" }));
  return JSON.stringify({ result: { tasks: listed }, total: count });
}

function events(count: number): string {
  const times = { DATE_FROM: "15.01.2027 14:30:00", DATE_TO: "15.01.2027 15:00:00", TZ_FROM: "Europe/Moscow", TZ_TO: "Europe/Moscow" };
  return JSON.stringify({ result: many(count, (id) => ({ ID: `${id}`, NAME: `${MARK} ${id}`, CAL_TYPE: "user", OWNER_ID: "1", ...times })) });
}

function documents(count: number): string {
  const row = { Ref_Key: "5d1c2a40-77aa-11ef-8a01-0050569a1b2c", Date: "2026-11-05T14:20:00", Amount: 1800.25, Комментарий: MARK };
  return JSON.stringify({ value: many(count, () => row) });
}

export async function business(): Promise<Row[]> {
  const described = metadata();
  const fields = JSON.stringify({ result: { fields: { id: { type: "integer" }, title: { type: "string" }, stageId: { type: "crm_status" } } } });
  const taskFields = JSON.stringify({ result: { fields: { ID: { type: "integer" }, TITLE: { type: "string" }, RESPONSIBLE_ID: { type: "integer" } } } });
  const descriptions = Object.entries({ $metadata: described, ".fields": fields, ".getFields": taskFields });
  let listed = "";
  const upstream = createServer((request, response) => {
    const answer = descriptions.find(([ending]) => request.url?.endsWith(ending))?.[1] ?? listed;
    request.resume().on("end", () => response.end(answer));
  });
  await once(upstream.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(upstream.address() as AddressInfo).port}`;
  const [webhook, infobase] = [`${url}/rest/1/k7wq2m9xv4tz8b1n/`, `${url}/finance`];
  const gateway = await Gateway.start();
  const peer = await startPeer("business.ts", [webhook, infobase]);
  const sdk = rival("TypeScript SDK", mcpDoor(peer));
  const crm = { action: "list", entity: "deal", filter: { stageId: "NEW" } };
  const assigned = { action: "list", filter: { responsibleId: 7 } };
  const query = { action: "query", set: "Document_1", filter: "Amount gt 100", limit: 100 };
  const cases: [what: string, tool: string, args: object, answer: string][] = [
    ["1 deal", "bitrix24_crm", crm, deals(1)],
    ["50 deals", "bitrix24_crm", crm, deals(50)],
    ["1 row", "onec_query", query, documents(1)],
    ["100 rows", "onec_query", query, documents(100)],
  ];
  try {
    await gateway.set("AIHUMMER_BITRIX24_WEBHOOK_URL", webhook);
    await gateway.set("AIHUMMER_ONEC_URL", infobase);
    const key = await gateway.createAgent("bench");
    listed = documents(1);
    const [first] = await time(1, async () => {
      const answer = await doors(gateway, key).REST("onec_query", JSON.stringify(query));
      if (!answer.includes(MARK)) throw new Error(`onec_query answered: ${answer}`);
    });
    const megabytes = (Buffer.byteLength(described) / 1e6).toFixed(0);
    const rows: Row[] = [{ what: `\`onec_query\`, the first call, with ${megabytes} MB of metadata`, ours: `${first.toFixed(0)} ms` }];
    for (const [what, tool, args, answer] of cases) {
      listed = answer;
      const measure = (to: string, headers: Record<string, string>) =>
        load({ url: to, headers, bodies: [mcpCall(tool, args)], expect: MARK }, CONNECTIONS, SECONDS);
      const theirs = await measure(peer.url, peer.headers);
      const ours = await measure(`${gateway.url}/v1/mcp`, { Authorization: `Bearer ${key}`, ...MCP_HEADERS });
      rows.push(
        {
          what: `\`${tool}\`, ${what}, ${CONNECTIONS} connections`,
          ours: `MCP ${describe(ours)}`,
          peer: `TypeScript SDK: ${describe(theirs)}`,
          ratio: ours.perSecond / theirs.perSecond,
        },
        ...(await throughEveryDoor(gateway, key, sdk, [{ what, tool, args, expect: MARK }])),
      );
    }
    for (const count of [5, 50]) {
      const expect = `${MARK} ${count - 1}`;
      listed = tasks(count);
      rows.push(...(await throughEveryDoor(gateway, key, sdk, [{ what: `${count} tasks`, tool: "bitrix24_task", args: assigned, expect }])));
      listed = events(count);
      rows.push(...(await throughEveryDoor(gateway, key, sdk, [{ what: `${count} events`, tool: "bitrix24_calendar", args: { action: "list" }, expect }])));
    }
    await gateway.set("AIHUMMER_APPROVAL_TOOLS", "none");
    for (const [size, lines] of [["200 B", 10], ["2 KB", 100]] as const) {
      const title = "Repair of the roof. ".repeat(lines) + MARK;
      listed = JSON.stringify({ result: { item: { id: 1, title, stageId: "NEW" } } });
      const args = { action: "create", entity: "deal", fields: { title: `@ID@ ${title}`, stageId: "NEW" } };
      const what = `creating a deal of ${size}, on disk before it runs`;
      rows.push(...(await throughEveryDoor(gateway, key, sdk, [{ what, tool: "bitrix24_crm", args, expect: title, theirs: { tool: "create_deal" } }])));
    }
    return rows;
  } finally {
    peer.stop();
    await gateway.stop();
    upstream.close();
  }
}
