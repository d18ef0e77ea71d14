"""The MCP server through which a person's agent uses Rotina."""
