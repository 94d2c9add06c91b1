import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { Webhook } from "standardwebhooks";
import { sayso, type Schemas } from "./client.js";

async function approvePending(runId: string): Promise<void> {
  const { data } = await sayso.GET("/v1/approvals", { params: { query: { run_id: runId, status: "pending" } } });
  for (const call of data!.items) {
    console.log(`Approving ${call.tool} ${JSON.stringify(call.arguments)}`);
    await sayso.POST("/v1/approvals/{approval_id}/approve", {
      params: { path: { approval_id: call.id } },
      body: { digest: call.digest }, // the vote counts only for the arguments that were shown
    });
  }
}

// Returns when the run has ended. To outlive a dropped connection, ask again with Last-Event-ID.
async function follow(runId: string): Promise<void> {
  const { response } = await sayso.GET("/v1/runs/{run_id}/stream", {
    params: { path: { run_id: runId } },
    parseAs: "stream",
  });
  const events = response.body!.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  for await (const { event, data } of events) {
    if (event !== "run") continue;
    const change: Schemas["StatusChange"] = JSON.parse(data);
    if (change.status === "paused") await approvePending(runId);
    if (change.status === "completed") console.log(`The agent says: ${change.output}`);
  }
}

const receiver = createServer().listen(0, "127.0.0.1");
await once(receiver, "listening");
const { data: hook } = await sayso.POST("/v1/webhooks", {
  body: {
    url: `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`,
    events: ["run.completed", "run.failed", "run.cancelled"],
  },
});
receiver.on("request", async (request, response) => {
  try {
    const headers = request.headers as Record<string, string>;
    const event = new Webhook(hook!.secret!).verify(await text(request), headers) as Schemas["Event"];
    response.writeHead(204).end(() => receiver.emit(`ended ${event.data.run_id}`, event));
  } catch {
    response.writeHead(400).end(); // not signed by Sayso
  }
});

try {
  const { data: run } = await sayso.POST("/v1/runs/enqueue", {
    body: { agent: "support", input: "Refund A1 500", metadata: { customer: "c-42" } },
  });
  const [[event]] = await Promise.all([once(receiver, `ended ${run!.id}`), follow(run!.id)]);
  console.log(`Verified webhook: ${event.type}`);
} finally {
  await sayso.DELETE("/v1/webhooks/{webhook_id}", { params: { path: { webhook_id: hook!.id } } });
  receiver.close();
}
