"""MCP over the registry of agent tools."""
