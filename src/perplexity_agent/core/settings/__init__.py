"""Every setting (`model`), and where its value comes from (`sources`)."""

from perplexity_agent.core.settings.model import PREFIX, Settings, config_dir
from perplexity_agent.core.settings.sources import Loaded, config_file, config_with_key, load

__all__ = ["PREFIX", "Loaded", "Settings", "config_dir", "config_file", "config_with_key", "load"]
