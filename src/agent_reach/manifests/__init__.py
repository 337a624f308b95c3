"""Manifests: YAML or JSON files of documents."""

from agent_reach.manifests.loader import ManifestError, Source, capability_from, load

__all__ = ["ManifestError", "Source", "capability_from", "load"]
