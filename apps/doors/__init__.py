"""MCP and A2A over the registry of agent tools."""
