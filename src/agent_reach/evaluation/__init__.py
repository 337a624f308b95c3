"""How well requests are routed: scoring labelled ones, and finding likely confusions."""
