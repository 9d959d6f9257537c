// The real server on its simulator, with a throw-away home folder.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export async function start(command) {
  const home = mkdtempSync(join(tmpdir(), "perplexity-agent-"));
  const env = {
    HOME: home,
    PATH: process.env.PATH,
    PERPLEXITY_HTTP_PORT: "0",
    PERPLEXITY_RATE_BURST: "1000",
    // The suite expects a page on loopback to be let in, which is not the default.
    PERPLEXITY_HTTP_ALLOWED_ORIGINS: "http://127.0.0.1:*,http://localhost:*",
  };
  const token = execFileSync(command, ["token", "add", "interop"], { env, cwd: home, stdio: "pipe" });
  const authorization = `Bearer ${token.toString().trim()}`;

  const child = spawn(command, ["--demo", "--transport", "http"], { env, cwd: home });
  const exited = once(child, "exit");
  const [line] = await Promise.race([once(createInterface(child.stderr), "line"), exited]);
  const url = /^Serving MCP at (\S+)/.exec(line)?.[1];
  if (!url) {
    child.kill();
    throw new Error(`The server did not start: ${line}`);
  }
  const proxy = await addingHeaders(url, { authorization });

  return {
    stdio: { command, args: ["--demo"], env, cwd: home, stderr: "ignore" },
    url,
    authorization,
    openUrl: `http://127.0.0.1:${proxy.address().port}/mcp`,
    async stop() {
      proxy.close().closeAllConnections();
      child.kill();
      await exited;
      rmSync(home, { recursive: true });
    },
  };
}

// The conformance suite cannot send a token, and the server has no way to go without one.
async function addingHeaders(url, added) {
  const proxy = createServer((incoming, outgoing) => {
    const options = { method: incoming.method, path: incoming.url, headers: { ...incoming.headers, ...added } };
    const forwarded = request(url, options, (reply) => {
      outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
      reply.pipe(outgoing);
    });
    forwarded.on("error", () => outgoing.destroy());
    outgoing.on("close", () => outgoing.writableFinished || forwarded.destroy());
    incoming.pipe(forwarded);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return proxy;
}
