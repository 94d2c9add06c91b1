// A worker for the JavaScript Agents SDK: `start "A message"` runs until a call needs approval, and `resume` goes on.
import { appendFileSync } from "node:fs";
import { Agent, run, RunState, tool, type RunToolApprovalItem } from "@openai/agents";
import { z } from "zod";
import { sayso, type Schemas } from "./client.js";

const FORMAT = "openai-agents-js";

const refund = tool({
  name: "refund",
  description: "Refund an order.",
  parameters: z.object({ order: z.string(), cents: z.number().int() }),
  needsApproval: true,
  async execute({ order, cents }) {
    appendFileSync("refunds.txt", `${order} ${cents}\n`); // stands for your payment provider
    return `Refunded ${cents} cents on ${order}.`;
  },
});
const agent = new Agent({ name: "support", tools: [refund] });

// Without a `schema`, no reviewer can edit a call, which this worker could not carry out.
function pauseOf(state: RunState<undefined, typeof agent>): { calls: Schemas["NewCall"][]; snapshot: string } {
  const callOf = (item: RunToolApprovalItem) => ({ tool: item.name!, arguments: JSON.parse(item.arguments!) });
  return { calls: state.getInterruptions().map(callOf), snapshot: state.toString() };
}

async function start(message: string): Promise<void> {
  const result = await run(agent, message);
  if (!result.interruptions.length) return console.log(result.finalOutput);
  const body = { agent: agent.name, format: FORMAT, ...pauseOf(result.state) };
  const { data } = await sayso.POST("/v1/interruptions", { body });
  console.log(data!.id, data!.status);
}

async function goOn({ run: { id }, lease, snapshot, decisions }: Schemas["Claim"]): Promise<Schemas["Run"]> {
  const state = await RunState.fromString<undefined, typeof agent>(agent, snapshot!);
  const pending = state.getInterruptions();
  for (const { position, approved, message } of decisions!) {
    if (approved) state.approve(pending[position]);
    else state.reject(pending[position], { message: message ?? undefined });
  }
  const result = await run(agent, state);
  const params = { path: { run_id: id } };
  const { data } = result.interruptions.length
    ? await sayso.POST("/v1/runs/{run_id}/interruptions", { params, body: { lease, ...pauseOf(result.state) } })
    : await sayso.POST("/v1/runs/{run_id}/complete", { params, body: { lease, output: result.finalOutput } });
  return data!;
}

// If this process dies or throws, the lease runs out, and an admin is asked about the approved calls.
async function resume(): Promise<void> {
  const body = { agents: [{ name: agent.name }], formats: [FORMAT], wait: 5 };
  const { data: claim } = await sayso.POST("/v1/claims", { body });
  if (!claim) return console.log("No run is ready.");
  const beat = { params: { path: { run_id: claim.run.id } }, body: { lease: claim.lease } };
  const renew = () => sayso.POST("/v1/runs/{run_id}/heartbeat", beat).catch(console.error);
  const heartbeat = setInterval(renew, (claim.lease_seconds * 1000) / 3);
  try {
    const { id, status } = await goOn(claim);
    console.log(id, status);
  } finally {
    clearInterval(heartbeat);
  }
}

const [command, message] = process.argv.slice(2);
await (command === "start" ? start(message) : resume());
