import type { Gateway } from "../../../support/gateway.ts";

export interface Answer {
  id: string;
  status: string;
  error?: { message: string };
}

/** An agent that calls over REST. */
export class Agent {
  constructor(
    private readonly gateway: Gateway,
    private readonly key: string,
  ) {}

  static async create(gateway: Gateway, name: string): Promise<Agent> {
    return new Agent(gateway, await gateway.createAgent(name));
  }

  call(tool: string, args: object, wait = 0): Promise<Answer> {
    return this.send(`tools/${tool}?wait=${wait}`, { method: "POST", body: JSON.stringify(args) });
  }

  /** Reads a file that is there. It does not wait for a person. */
  async read(path: string): Promise<Answer> {
    this.gateway.writeFile(path, `The text of ${path}`);
    const answer = await this.call("filesystem_read", { path });
    return answer.status === "running" ? this.outcome(answer.id, 30) : answer;
  }

  /** Puts a call into the inbox, and gives its id. */
  async ask(path: string): Promise<string> {
    const answer = await this.read(path);
    if (answer.status !== "pending") throw new Error(`The call does not wait: ${JSON.stringify(answer)}`);
    return answer.id;
  }

  outcome(id: string, wait = 0): Promise<Answer> {
    return this.send(`calls/${id}?wait=${wait}`);
  }

  statuses(ids: string[]): Promise<string[]> {
    return Promise.all(ids.map(async (id) => (await this.outcome(id)).status));
  }

  private async send(path: string, request: RequestInit = {}): Promise<Answer> {
    const headers = { authorization: `Bearer ${this.key}`, "content-type": "application/json" };
    return (await (await fetch(`${this.gateway.url}/v1/${path}`, { ...request, headers })).json()) as Answer;
  }
}
