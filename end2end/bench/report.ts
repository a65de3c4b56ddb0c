// What a section of the benchmark gives, and the arithmetic that they share.

export interface Row {
  what: string;
  /** Our figure, with its unit. */
  ours: string;
  /** The peer's name and its figure from the same run. */
  peer?: string;
  /** How many times better than the peer we are. */
  ratio?: number;
  target?: string;
  met?: boolean;
}

export interface Inputs {
  /** The folder of public data for the sections that measure quality, if one was named. */
  data?: string;
}

export type Section = (inputs: Inputs) => Promise<Row[]>;

export function percentile(samples: number[], percent: number): number {
  const sorted = samples.toSorted((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.ceil((sorted.length * percent) / 100) - 1)];
}

/** Milliseconds for each of `count` runs, one after another. */
export async function time(count: number, work: (index: number) => Promise<unknown>): Promise<number[]> {
  const samples: number[] = [];
  for (let index = 0; index < count; index++) {
    const began = performance.now();
    await work(index);
    samples.push(performance.now() - began);
  }
  return samples;
}

export function table(rows: Row[]): string {
  const lines = rows.map((row) => {
    const target = row.target ? `${row.target}: ${row.met ? "met" : "**missed**"}` : "";
    return [row.what, row.ours, row.peer ?? "", row.ratio ? `${row.ratio.toFixed(1)}x` : "", target];
  });
  const head = ["What", "aihummer", "Peer", "Ratio", "Target"];
  return [head, head.map(() => "---"), ...lines].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
