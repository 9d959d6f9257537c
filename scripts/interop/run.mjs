// Runs every check against the command that is given, prints a line for each, and fails if any does.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";

import { CLIENTS, converse } from "./clients.mjs";
import { start } from "./server.mjs";

// Nearly all of the suite's other scenarios call fixture tools, which a real server does not have.
const BOTH = ["tools-list", "dns-rebinding-protection", "server-sse-multiple-streams"];
const SCENARIOS = {
  "2025-11-25": [...BOTH, "server-initialize", "ping"],
  "2026-07-28": [...BOTH, "http-header-validation", "server-stateless", "caching"],
};

const here = import.meta.dirname;
const server = await start(process.argv[2]);

async function run(program, args) {
  const options = { env: server.stdio.env, cwd: server.stdio.cwd, timeout: 120_000 };
  return (await promisify(execFile)(join(here, "node_modules", ".bin", program), args, options)).stdout;
}

async function conform(version, scenario) {
  const report = await run("conformance", [
    ...["server", "--url", server.openUrl, "--scenario", scenario, "--spec-version", version],
    ...["--expected-failures", join(here, "expected-failures.yml")],
  ]);
  const [, passed, total] = /Passed: (\d+)\/(\d+)/.exec(report) ?? [];
  assert(passed > 0, `no check passed:\n${report}`);
  return `${passed} of ${total} checks${passed === total ? "" : "; the rest are expected to fail"}`;
}

async function inspect(transport, era) {
  const target =
    transport === "stdio"
      ? [server.stdio.command, ...server.stdio.args, "--"]
      : [server.url, "--header", `Authorization: ${server.authorization}`, "--stored-auth-only"];
  const listing = await run("mcp-inspector", [
    ...["--cli", ...target, "--method", "tools/list", "--strict", "--protocol-era", era, "--format", "json"],
  ]);
  const { tools } = JSON.parse(listing).result;
  assert(tools.length, "no tools were listed");
  return `${tools.length} tools`;
}

async function check(name, work) {
  try {
    const note = await work();
    console.log(`ok    ${name}${note ? ` (${note})` : ""}`);
  } catch (error) {
    console.log(`FAIL  ${name}\n${error.stdout ?? ""}${error.message}`);
    process.exitCode = 1;
  }
}

try {
  for (const [version, scenarios] of Object.entries(SCENARIOS)) {
    for (const scenario of scenarios) {
      await check(`conformance ${version}: ${scenario}`, () => conform(version, scenario));
    }
  }
  for (const transport of ["stdio", "http"]) {
    for (const era of ["legacy", "modern"]) {
      await check(`Inspector --strict, ${era}, ${transport}`, () => inspect(transport, era));
    }
    for (const [name, client] of Object.entries(CLIENTS)) {
      await check(`TypeScript ${name}, ${transport}`, () => converse(client, transport, server));
    }
  }
} finally {
  await server.stop();
}
