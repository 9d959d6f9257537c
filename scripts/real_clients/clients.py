"""How each client is pointed at the scripted model, and run for one turn with nobody at the keyboard."""

import json
from dataclasses import dataclass, field

PROMPT = "Use the Perplexity tools."
KEY = "dummy"


@dataclass(frozen=True)
class Launch:
    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """What the home folder holds before `install` adds its entry."""


def claude_code(url):
    return Launch(
        ["claude", "-p", PROMPT, "--allowedTools", "mcp__perplexity"],
        {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        },
    )


def codex(url):
    config = f"""model_provider = "scripted"
analytics.enabled = false

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
"""
    command = ["codex", "exec", "--skip-git-repo-check", PROMPT]
    return Launch(command, {"SCRIPTED_KEY": KEY}, {".codex/config.toml": config})


def gemini(url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
    }
    return Launch(
        ["gemini", "--model", "gemini-2.5-pro", "--yolo", "-p", PROMPT],
        {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        {".gemini/settings.json": json.dumps(settings)},
    )


def hermes(url):
    config = f"""model:
  provider: custom
  default: scripted
  base_url: {url}/v1
  api_key: {KEY}
  context_length: 1000000
"""
    return Launch(["hermes", "-z", PROMPT], files={".hermes/config.yaml": config})


def opencode(url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"scripted": {}},
    }
    config = {"model": "scripted/scripted", "provider": {"scripted": provider}}
    return Launch(
        ["opencode", "run", PROMPT],
        {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"},
        {".config/opencode/opencode.json": json.dumps(config)},
    )


# By the name that `install` knows: how to launch it, and what it puts before the names of our tools.
CLIENTS = {
    "claude-code": (claude_code, "mcp__perplexity__"),
    "codex": (codex, "mcp__perplexity__"),
    "gemini": (gemini, "mcp_perplexity_"),
    "hermes": (hermes, "mcp__perplexity__"),
    "opencode": (opencode, "perplexity_"),
}
