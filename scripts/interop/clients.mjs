// The TypeScript SDK's two generations of client, over stdio and HTTP.

import assert from "node:assert/strict";

import * as current from "@modelcontextprotocol/client";
import { StdioClientTransport as CurrentStdio } from "@modelcontextprotocol/client/stdio";
import { Client as FirstClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as FirstStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as FirstHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const second = {
  Client: current.Client,
  Stdio: CurrentStdio,
  Http: current.StreamableHTTPClientTransport,
  call: (client, params, options) => client.callTool(params, options),
};

export const CLIENTS = {
  "sdk 1": {
    Client: FirstClient,
    Stdio: FirstStdio,
    Http: FirstHttp,
    call: (client, params, options) => client.callTool(params, undefined, options),
  },
  "client 2, legacy": { ...second, version: "2025-11-25" },
  "client 2, modern": { ...second, version: "2026-07-28", options: { versionNegotiation: { mode: "auto" } } },
};

export async function converse({ Client, Stdio, Http, call, options, version }, transport, server) {
  const client = new Client({ name: "interop", version: "0" }, options);
  const requestInit = { headers: { authorization: server.authorization } };
  await client.connect(
    transport === "stdio" ? new Stdio(server.stdio) : new Http(new URL(server.url), { requestInit }),
  );
  try {
    if (version) assert.equal(client.getNegotiatedProtocolVersion(), version);
    const { tools } = await client.listTools();
    assert(tools.some((tool) => tool.name === "sonar_ask"));

    const progress = [];
    const ask = { name: "sonar_ask", arguments: { question: "How efficient are heat pumps?" } };
    const answer = await call(client, ask, { onprogress: (each) => progress.push(each) });
    assert(JSON.parse(answer.content[0].text).citations.length, "the answer has no citations");
    assert(progress.length, "no progress arrived");

    const refusal = await call(client, { name: "sonar_ask", arguments: {} });
    assert(refusal.isError);
    assert.equal(JSON.parse(refusal.content[0].text).error.code, "invalid_arguments");
  } finally {
    await client.close();
  }
}
