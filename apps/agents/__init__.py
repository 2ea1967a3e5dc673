"""AgentCards: what an agent is told, and which tools it has."""
