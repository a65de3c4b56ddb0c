// A real FastAPI app, imported from its own document and called through the gateway.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { expect } from "@playwright/test";

import { PYTHON_BIN } from "../../support/gateway.ts";
import { test as base, thePendingCall } from "./gateway.ts";

interface Answer {
  status: string;
  result: { status: number; body: unknown; file: { id: string } };
  error: { message: string };
}

const test = base.extend<{ call: (tool: string, args: object) => Promise<Answer> }>({
  call: async ({ gateway, key }, use) => {
    const shop = spawn(join(PYTHON_BIN, "python"), [join(import.meta.dirname, "shop.py")], { stdio: ["ignore", "pipe", "inherit"] });
    try {
      const [port] = (await once(createInterface(shop.stdout), "line")) as [string];
      await gateway.cli(["sources", "add-openapi", "shop", `http://127.0.0.1:${port}/openapi.json`, "--api-key", "the-shop-key"]);
      await use(async (tool, args) => {
        const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
        const response = await fetch(`${gateway.url}/v1/tools/shop_${tool}`, { method: "POST", headers, body: JSON.stringify(args) });
        return (await response.json()) as Answer;
      });
    } finally {
      shop.kill();
    }
  },
});

test("FastAPI takes an approved recursive body, and parameters in every place", async ({ gateway, call }) => {
  const part = { name: "Map", details: { kind: "toy", age: 3 }, note: null, parts: [] };
  const item = { name: "Атлас", details: { kind: "book", pages: 90 }, note: null, parts: [part] };
  const code = "a b?#%ё";
  const saving = call("save", { code, body: item });
  const id = await thePendingCall(gateway);
  expect((await call("read", { code })).result).toMatchObject({ status: 404, body: { detail: `No item ${code}` } });
  await gateway.cli(["approvals", "approve", id]);
  expect((await saving).result.status).toBe(200);
  expect((await call("read", { code })).result.body).toEqual(item);

  const found = await call("search", { tag: ["a&b", "c d"], x_region: "north", basket: 7, cheap: true });
  expect(found.result.body).toEqual({ tag: ["a&b", "c d"], region: "north", basket: 7, cheap: true });

  const faulty = await call("save", { code, body: { ...item, details: { kind: "book", pages: 0 } } });
  expect(faulty.error.message).toContain("body.details.pages is less than or equal to the minimum of 0");
  // uvicorn would route this to the picture, even with its slash escaped.
  expect((await call("read", { code: "a/picture" })).status).toBe("refused");
});

test("FastAPI takes a form, and files that it gave", async ({ gateway, call }) => {
  await gateway.set("AIHUMMER_APPROVAL_TOOLS", "none");
  const review = { text: "Good & cheap: 1+1=2", stars: 5 };
  expect((await call("review", { body: review })).result.body).toEqual(review);

  const { id } = (await call("picture", { code: "a" })).result.file;
  const uploaded = await call("upload", { body: { caption: "Два", files: [id, id] } });
  expect(uploaded.result.body).toEqual({ caption: "Два", files: [["image/png", true], ["image/png", true]] });
});
